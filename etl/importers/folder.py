"""A folder with files named after our tables."""

import re
from pathlib import Path

from sqlalchemy import Table

from ...schema.tables import SITE_TABLES
from ..errors import EtlError
from .delimited import delimited_source
from .options import ImportOptions
from .parquet import parquet_source
from .parts import part_files, parts_source
from .sources import Source, Wanted, plain

_TABLE_FILE = re.compile(r"(?P<stem>.+?)\.([ct]sv(\.gz)?|parquet)", re.IGNORECASE)
_TABLES = {plain(table.name): table for table in SITE_TABLES}


def _table_named_by(path: Path) -> Table | None:
    if match := _TABLE_FILE.fullmatch(path.name):
        return _TABLES.get(plain(match["stem"]))
    if plain(path.name) in _TABLES and path.is_dir():
        has_parts = any(_TABLE_FILE.fullmatch(file.name) for file in part_files(path))
        return _TABLES[plain(path.name)] if has_parts and not has_tables(path) else None
    return None


def has_tables(path: Path) -> bool:
    return path.is_dir() and any(_table_named_by(file) is not None for file in path.iterdir())


def file_source(path: Path, table: Table, wanted: Wanted, options: ImportOptions) -> Source:
    def source_of(file: Path, wanted: Wanted) -> Source:
        is_parquet = (file.suffix or path.suffix).lower() == ".parquet"
        return (parquet_source if is_parquet else delimited_source)(file, table, wanted, options)

    if path.is_dir():
        return parts_source(path, wanted, source_of)
    if not path.is_file():
        raise EtlError(f"{path} does not exist or is not a file; correct its name.")
    return source_of(path, wanted)


def folder_sources(path: Path, options: ImportOptions, notes: list[str]) -> list[Source]:
    """A source for each table in a folder, or for the one table that `path` names."""
    files = [file for file in sorted(path.iterdir()) if file.name[0] != "."] if has_tables(path) else [path]
    found: dict[Table, Path] = {}
    for file in sorted(files, key=lambda file: not file.suffix):
        if (table := _table_named_by(file)) is None:
            notes.append(f"Skipped {file.name}: not a .csv, .tsv or .parquet file named after a table.")
        elif table in found and not file.suffix:
            notes.append(f"Skipped the folder {file.name}: {found[table].name} holds that table.")
        elif found.setdefault(table, file) != file:
            raise EtlError(f"{found[table].name} and {file.name} both hold {table.name}; remove one of them.")
    if not found:
        raise EtlError(
            f"{path} holds no table; name files after them, as in doctors.csv, questions.csv and "
            "activity.csv (or .csv.gz, .tsv, .parquet), or give a .toml mapping or a Stack Exchange dump."
        )
    return [file_source(file, table, Wanted.of(table), options) for table, file in found.items()]
