"""A table as a folder of part files, as Spark, DuckDB and warehouses write it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from ..errors import EtlError
from .sources import LINES_OF_A_PART, Batch, Source, Wanted


def part_files(folder: Path) -> list[Path]:
    """Without the writers' own files, such as _SUCCESS, checksums, and Spark's JSON parts with no row."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    files = (file for file in files if file.suffix != ".json" or file.stat().st_size)
    return [file for file in files if not any(name[0] in "._" for name in file.relative_to(folder).parts)]


def parts_source(folder: Path, wanted: Wanted, source_of: Callable[[Path, Wanted], Source]) -> Source:
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie", "metadata")):
        raise EtlError(
            f"{folder.name} is a Delta, Hudi or Iceberg table, whose files also hold deleted rows; "
            "export it as plain Parquet."
        )
    if not (files := part_files(folder)):
        raise EtlError(f"{folder.name} is a folder with no part files; export it again, or remove it.")
    names = [str(file.relative_to(folder)) for file in files]
    parts = [_part(file, name, folder, wanted, source_of) for file, name in zip(files, names, strict=True)]
    may_differ = all(part.omits_keys for part in parts)
    for name, part in zip(names, parts, strict=True):
        if not may_differ and (differing := set(part.columns) ^ set(parts[0].columns)):
            raise EtlError(
                f"Only one of {names[0]} and {name} in {folder.name} has the column {min(differing)}; "
                "export them together."
            )

    columns = list(dict.fromkeys(column for part in parts for column in part.columns))
    ignored = list(dict.fromkeys(header for part in parts for header in part.ignored))

    def read() -> Iterator[Batch]:
        for number, part in enumerate(parts):
            for batch in part.read():
                omitted = dict.fromkeys(columns, pa.nulls(len(batch.lines), pa.string()))
                lines = [number * LINES_OF_A_PART + line for line in batch.lines]
                yield replace(batch, lines=lines, cells=omitted | batch.cells)

    return replace(parts[0], name=folder.name, columns=columns, read=read, ignored=ignored, parts=names)


def _partition_value(column: str, value: str) -> str:
    """DuckDB writes NULL for no value, but a group may be called so too."""
    is_none = value == "__HIVE_DEFAULT_PARTITION__" or (value == "NULL" and column != "audience")
    return "" if is_none else unquote(value)


def _part(
    file: Path, name: str, folder: Path, wanted: Wanted, source_of: Callable[[Path, Wanted], Source]
) -> Source:
    """A file below `kind=view/` has that column too. Its value stays text, so that 007 is not 7."""
    levels = [level.split("=", 1) for level in Path(name).parts[:-1] if "=" in level]
    positions = Wanted(wanted.headers, []).locate([unquote(header) for header, _ in levels], name)
    values = {ours: levels[at][1] for ours, at in positions.items()}
    values = {ours: _partition_value(ours, value) for ours, value in values.items()}
    try:
        source = source_of(file, wanted.without(values))
    except EtlError as error:
        raise EtlError(f"In {folder.name}: {error}") from error

    headers = [*source.ignored, *(unquote(header) for header, _ in levels)]
    ignored = [header for header in headers if not wanted.count_in([header])]

    def read() -> Iterator[Batch]:
        return (batch.with_constants(values) for batch in source.read())

    return replace(source, columns=[*source.columns, *values], read=read, ignored=ignored)
