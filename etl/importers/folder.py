"""A folder with files named after our tables."""

import re
from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Table

from ...schema.tables import SITE_TABLES
from ..errors import EtlError
from .delimited import delimited_source
from .hiding import refuse_hiding_columns
from .json_lines import json_lines_source
from .leaving import wanted_in_file, without_mark
from .lists import with_lists_split
from .options import ImportOptions
from .paper_columns import with_paper_ids
from .parquet import parquet_source
from .parts import part_files, parts_source
from .sources import Source, Wanted, plain
from .workbook import sheet_names, workbook_source

_FORMATS = ".csv, .tsv, .jsonl, .parquet or .xlsx"
_READERS: dict[str, Callable[[Path, Table, Wanted, ImportOptions], Source]] = {
    **dict.fromkeys([".csv", ".tsv", ".csv.gz", ".tsv.gz"], delimited_source),
    **dict.fromkeys([".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", ".json.gz"], json_lines_source),
    ".parquet": parquet_source,
    ".xlsx": workbook_source,
}
_UNREADABLE = re.compile(r"\.(xls[bm]?|ods|numbers|avro|orc|feather|arrow|zip|bz2|xz|zst)$", re.IGNORECASE)
_TABLES = {plain(table.name): table for table in SITE_TABLES}


def has_tables(path: Path) -> bool:
    return path.is_dir() and any(table_named_by(file) is not None for file in listed(path))


def file_source(path: Path, table: Table, wanted: Wanted, options: ImportOptions) -> Source:
    def source_of(file: Path, wanted: Wanted) -> Source:
        return _READERS.get(_ending(file) or _ending(path), delimited_source)(file, table, wanted, options)

    if path.is_dir():
        return parts_source(path, wanted, source_of)
    if not path.is_file():
        raise EtlError(f"{path} does not exist or is not a file; correct its name.")
    _refuse_unreadable(path)
    return source_of(path, wanted)


def folder_sources(
    path: Path, options: ImportOptions, notes: list[str], taken: Container[Path]
) -> list[Source]:
    """A source for each table in a folder or a workbook, or for the one table that `path` names.

    The entries that are `taken` have been seen to.
    """
    if _ending(path) == ".xlsx" and path.is_file() and table_named_by(path) is None:
        return _sheet_sources(path, options, notes)
    entries = listed(path) if path.is_dir() and table_named_by(path) is None else [path]
    files = _table_files([entry for entry in entries if entry not in taken], notes)
    return [_checked_source(file, table, options) for table, file in files.items()]


def no_table_error(path: Path, advice: str) -> EtlError:
    return EtlError(
        f"{path} holds no table; name files ({_FORMATS}) or a workbook's sheets after them, as in "
        "doctors.csv, questions.csv and activity.csv, or give a .toml mapping, a Stack Exchange dump, "
        f"or PubMed's XML or OpenAlex's JSON, plain or as .gz. {advice}".strip()
    )


def _checked_source(path: Path, table: Table, options: ImportOptions) -> Source:
    reopen = partial(file_source, path, table, options=options)
    source = with_paper_ids(reopen, wanted_in_file(table).ignoring(options.ignore)).ignoring(options.ignore)
    refuse_hiding_columns(source, reopen)
    return with_lists_split(without_mark(source))


def _sheet_sources(path: Path, options: ImportOptions, notes: list[str]) -> list[Source]:
    sources = []
    for sheet in sheet_names(path):
        if (table := _TABLES.get(plain(sheet))) is None:
            notes.append(f"Skipped the sheet {sheet}: it is not named after a table.")
        else:
            sources.append(_checked_source(path, table, replace(options, sheet=sheet)))
    return sources


def _table_files(files: list[Path], notes: list[str]) -> dict[Table, Path]:
    found: dict[Table, Path] = {}
    for file in sorted(files, key=_rank):
        if (table := table_named_by(file)) is None:
            if (meant := _TABLES.get(plain(file.name.partition(".")[0]))) is not None and meant not in found:
                _refuse_unreadable(file)
            notes.append(f"Skipped {file.name}: not a {_FORMATS} file named after a table.")
        elif table in found and (_rank(file) > _rank(found[table]) or not file.suffix):
            notes.append(f"Skipped {file.name}: {found[table].name} holds that table.")
        elif found.setdefault(table, file) != file:
            raise EtlError(f"{found[table].name} and {file.name} both hold {table.name}; remove one of them.")
    return found


def _rank(file: Path) -> int:
    """CSV and Parquet come first: the workbook or JSON that they were made from may lie beside them."""
    reader = _READERS.get(_ending(file))
    if reader is None:
        return 3 if file.suffix else 1
    return 0 if reader in (delimited_source, parquet_source) else 2


def _refuse_unreadable(file: Path) -> None:
    if ending := _UNREADABLE.search(file.name):
        raise EtlError(f"{file.name} cannot be read as {ending[0]}; unpack it, or save it as {_FORMATS}.")


def listed(folder: Path) -> list[Path]:
    """Excel keeps `~$questions.xlsx` beside a workbook that is open."""
    return [file for file in sorted(folder.iterdir()) if not file.name.startswith((".", "~$"))]


def _ending(path: Path) -> str:
    return next((ending for ending in _READERS if path.name.lower().endswith(ending)), "")


def table_named_by(path: Path) -> Table | None:
    if ending := _ending(path):
        return _TABLES.get(plain(path.name[: -len(ending)]))
    if plain(path.name) in _TABLES and path.is_dir():
        has_parts = any(map(_ending, part_files(path)))
        return _TABLES[plain(path.name)] if has_parts and not has_tables(path) else None
    return None
