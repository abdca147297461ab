"""A source copied into a temporary table, where it can be checked before anything of ours changes."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from psycopg import Connection
from pyarrow import csv

from ...gnn.data.progress import Progress
from ..errors import EtlError
from .arrow import pc
from .refusals import BadRow, Refusals
from .sources import Batch, Source, key_of, shown
from .times import AmbiguousDateError
from .values import Converted, Converter


@dataclass(frozen=True)
class Staged:
    """The temporary table `name` has the source's columns, `line` and `is_bad`."""

    source: Source
    name: str
    rows: int

    @property
    def key(self) -> list[str]:
        return key_of(self.source.table)

    @property
    def details(self) -> list[str]:
        return [column for column in self.source.columns if column not in self.key]

    def statement(self, template: str, **parts: str) -> bytes:
        """A statement from sql/. Only our own names are filled in, never anything from the input."""
        text = Path(__file__).parent.joinpath("sql", f"{template}.sql").read_text(encoding="utf-8")
        return text.format(
            staged=self.name,
            table=self.source.table.fullname,
            columns=", ".join(self.source.columns),
            key=", ".join(self.key),
            same_key=" AND ".join(f"stored.{column} = given.{column}" for column in self.key),
            details=", ".join(self.details),
            given_details=", ".join(f"given.{column}" for column in self.details),
            stored_details=", ".join(f"stored.{column}" for column in self.details),
            **parts,
        ).encode()


def stage(
    connection: Connection, source: Source, name: str, refusals: Refusals, progress: Progress
) -> Staged:
    connection.execute(Staged(source, name, 0).statement("create_staged"))
    rows = _copy(connection, name, _typed_batches(source, refusals, progress))
    connection.execute(f"ANALYZE {name}".encode())
    return Staged(source, name, rows)


def _copy(connection: Connection, name: str, tables: Iterable[pa.Table]) -> int:
    rows = 0
    with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, ENCODING 'UTF8')".encode()) as copy:
        for table in tables:
            csv.write_csv(table, text := io.BytesIO(), csv.WriteOptions(include_header=False))
            copy.write(text.getbuffer())
            rows += len(table)
    return rows


def _typed_batches(source: Source, refusals: Refusals, progress: Progress) -> Iterable[pa.Table]:
    converter = Converter(source)
    for batch in progress(source.read(), f"Reading {source.name}"):
        converted = {column: _convert(converter, source, batch, column) for column in source.columns}
        is_bad = np.zeros(len(batch.lines), bool)
        for at, column, problem in _problems(batch, converted):
            if not is_bad[at]:
                is_bad[at] = True
                fields = {name: cells[at].as_py() for name, cells in batch.cells.items()}
                refusals.add(
                    BadRow(source, batch.lines[at], column, fields.get(column or ""), problem, fields)
                )
        values = {column: values for column, (values, _) in converted.items()}
        yield pa.table({**values, "line": pa.array(batch.lines, pa.int64()), "is_bad": is_bad})


def _convert(converter: Converter, source: Source, batch: Batch, column: str) -> Converted:
    try:
        return converter.convert(source.table.c[column], batch.cells[column])
    except AmbiguousDateError as error:
        at = pc.index(pc.utf8_trim_whitespace(batch.cells[column]), str(error)).as_py()
        raise EtlError(
            f"{source.name}, {source.unit} {batch.lines[at]}, column {source.headers.get(column, column)}: "
            f"{shown(str(error))} could be day-first or month-first; "
            "say which with --dates day-first or --dates month-first."
        ) from error


def _problems(batch: Batch, converted: dict[str, Converted]) -> Iterable[tuple[int, str | None, str]]:
    yield from ((at, None, fault) for at, fault in batch.faults.items())
    for column, (_, problems) in converted.items():
        for at in pc.indices_nonzero(problems.is_valid()).to_pylist():
            yield at, column, problems[at].as_py()
