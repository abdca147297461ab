"""A source copied into a temporary table, where it can be checked before anything of ours changes."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
from psycopg import Connection, Cursor
from pyarrow import csv
from sqlalchemy import Text

from ...gnn.data.progress import Progress
from ..errors import EtlError
from ..limits import KEY_BYTES
from ..times import AmbiguousDateError
from .arrow import pc
from .converter import Converted, Converter, kept_if_omitted
from .remarks import Remarks
from .sources import DELETED, LINES_OF_A_PART, Batch, Source, key_of, shown
from .statements import statement

GOOD = "problem IS NULL AND NOT is_deleted"
UNKNOWN = "is not an id in"  # how the problem of a row begins if it lacks its parent


@dataclass(frozen=True)
class Staged:
    """The temporary table `name` has the source's columns, and those that sql/create_staged.sql adds."""

    connection: Connection
    source: Source
    name: str
    rows: int

    @property
    def key(self) -> list[str]:
        return key_of(self.source.table)

    @property
    def details(self) -> list[str]:
        return [column for column in self.source.columns if column not in self.key]

    def run(self, template: str, values: Mapping[str, object] | None = None, **parts: object) -> Cursor:
        return self.connection.execute(self.statement(template, **parts), values)

    def statement(self, template: str, **parts: object) -> bytes:
        columns = ", ".join(self.source.columns)
        return statement(
            template,
            self.source.table,
            staged=self.name,
            columns=columns,
            good=GOOD,
            unknown=UNKNOWN,
            lines_of_a_part=LINES_OF_A_PART,
            fields=f"coalesce(raw, (SELECT to_json(typed)::text FROM (SELECT {columns}) AS typed))",
            details=", ".join(self.details),
            given_details=", ".join(f"given.{column}" for column in self.details),
            stored_details=", ".join(f"stored.{column}" for column in self.details),
            **parts,
        )


def stage(connection: Connection, source: Source, name: str, notes: list[str], progress: Progress) -> Staged:
    Staged(connection, source, name, 0).run("create_staged")
    remarks = Remarks(source)
    rows = _copy(connection, name, _typed_batches(source, remarks, progress))
    connection.execute(f"ANALYZE {name}".encode())
    notes += [*source.notes, *remarks.lines()]
    staged = Staged(connection, source, name, rows)
    for column, default in kept_if_omitted(source).items():
        staged.run("keep_stored", column=column, default=default)
    return staged


def _copy(connection: Connection, name: str, tables: Iterable[pa.Table]) -> int:
    rows = 0
    with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, ENCODING 'UTF8')".encode()) as copy:
        for table in tables:
            csv.write_csv(table, text := io.BytesIO(), csv.WriteOptions(include_header=False))
            copy.write(text.getbuffer())
            rows += len(table)
    return rows


def _typed_batches(source: Source, remarks: Remarks, progress: Progress) -> Iterable[pa.Table]:
    converter = Converter(source)
    for batch in progress(source.read(), f"Reading {source.name}"):
        remarks.look_at(batch)
        converted = {column: _convert(converter, source, batch, column) for column in source.columns}
        is_deleted = np.zeros(len(batch.lines), bool)
        if DELETED in batch.cells:
            is_deleted[:] = converter.is_deleted(batch.cells[DELETED])
            is_deleted[list(batch.faults)] = False  # its mark may stand in the wrong column
        faults = {}
        for at, column, problem in _problems(source, batch, converted):
            if at not in faults and not is_deleted[at]:
                fields = {name: cells[at].as_py() for name, cells in batch.cells.items()}
                faults[at] = column, problem, json.dumps(fields, ensure_ascii=False)
        values = {column: values for column, (values, _) in converted.items()}
        lines = pa.array(batch.lines, pa.int64())
        yield pa.table({**values, "line": lines, "is_deleted": is_deleted, **_spread(faults, len(lines))})


def _spread(faults: Mapping[int, tuple[str | None, str, str]], rows: int) -> dict[str, pa.Array]:
    """The faults of a few rows, as three columns for all rows."""
    places = pc.index_in(np.arange(rows), pa.array(list(faults), pa.int64()))
    return {
        name: pa.array([fault[number] for fault in faults.values()], pa.string()).take(places)
        for number, name in enumerate(("bad_column", "problem", "raw"))
    }


def _convert(converter: Converter, source: Source, batch: Batch, column: str) -> Converted:
    if column == "audience":
        return converter.audiences(batch)
    try:
        return converter.convert(source.table.c[column], batch.cells[column])
    except AmbiguousDateError as error:
        at = pc.index(pc.utf8_trim_whitespace(batch.cells[column]), error.text).as_py()
        raise EtlError(
            f"{source.where(batch.lines[at], column)}: {shown(error.text)} could be day-first or "
            "month-first; say which with --dates day-first or --dates month-first."
        ) from error


def _problems(
    source: Source, batch: Batch, converted: dict[str, Converted]
) -> Iterator[tuple[int, str | None, str]]:
    yield from ((at, None, fault) for at, fault in batch.faults.items())
    for column, (_, problems) in converted.items():
        for at in pc.indices_nonzero(problems.is_valid()).to_pylist():
            yield at, column, problems[at].as_py()
    ids = [
        name
        for name in source.table.primary_key.columns.keys()  # noqa: SIM118
        if name != "kind" and isinstance(source.table.c[name].type, Text)
    ]
    if not ids:
        return
    length = reduce(pc.add, (pc.binary_length(converted[column][0]) for column in ids))
    for at in pc.indices_nonzero(pc.greater(length, KEY_BYTES)).to_pylist():
        yield at, ids[-1], f"brings the row's ids over the limit of {KEY_BYTES:,} bytes together"
