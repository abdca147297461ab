"""The sources that a mapping names, with their columns and values turned into ours."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import psycopg
import pyarrow as pa
import sqlalchemy as sa

from ..errors import EtlError
from .arrow import pc
from .database import Query, connected
from .folder import file_source
from .mapping_format import TABLES, Part, read_mapping
from .marks import read_mark, write_mark
from .options import DateOrder, ImportOptions
from .sources import Batch, Source, Wanted, in_batches, plain, unused


class MappedSite(ExitStack):
    """Keeps the other database open for as long as its sources are read."""

    def __init__(self, connection: psycopg.Connection, path: Path, options: ImportOptions) -> None:
        super().__init__()
        self._connection, self._folder, self._options = connection, path.parent, options
        self._mapping = read_mapping(path)

    def sources(self) -> list[Source]:
        return [
            self._source(TABLES[name], part, f"SELECT for {name}{f' #{number}' if len(parts) > 1 else ''}")
            for name, parts in self._mapping.tables.items()
            for number, part in enumerate(parts, 1)
        ]

    def _source(self, table: sa.Table, part: Part, name: str) -> Source:
        options = _options_of(part, self._options)
        if part.file:
            source = file_source(
                self._folder / Path(part.file).expanduser(), table, part.wanted(table), options
            )
        else:
            source = self._selected(table, part, name, options)
        expected = {plain(column) for column in (*part.ignore, part.time_column or "")}
        return replace(
            source,
            columns=[*source.columns, *part.constants],
            read=lambda: _translated(source.read(), part),
            headers=part.columns,
            ignored=[column for column in source.ignored if plain(column) not in expected],
            max_deleted_share=part.max_deleted_share if part.mode == "mirror" else None,
        )

    def _selected(self, table: sa.Table, part: Part, name: str, options: ImportOptions) -> Source:
        query = Query(self._database, name, part.select or "", options.zone)
        positions = part.wanted(table).locate(query.header, name)
        time_column = since = None
        if part.time_column:
            wanted = Wanted({"time": part.columns.get(part.time_column, part.time_column)}, ["time"])
            time_column = query.header[wanted.locate(query.header, name)["time"]]
            since = self._advance(table, part, query.newest(time_column))
        return Source(
            name,
            table,
            list(positions),
            lambda: in_batches(query.rows(time_column, since), positions),
            options,
            unit="row",
            ignored=unused(query.header, positions),
        )

    def _advance(self, table: sa.Table, part: Part, newest: datetime | None) -> datetime | None:
        """Move the mark, and return where to start reading. An edited source has no mark yet."""
        url = self._database.engine.url
        definition = part.model_dump_json(exclude_defaults=True, exclude={"overlap_hours"})
        digest = hashlib.sha256(f"{url.host} {url.port} {url.database} {definition}".encode()).hexdigest()
        mark = read_mark(self._connection, source := f"{table.name} {digest[:16]}", table)
        if newest:
            write_mark(self._connection, source, newest)
        return None if mark is None or self._options.full else mark - timedelta(hours=part.overlap_hours)

    @cached_property
    def _database(self) -> sa.Connection:
        address = self._mapping.database or os.environ.get(self._mapping.database_env or "")
        if not address:
            raise EtlError("The variable that database_env names is not set; set it to the database's URL.")
        return self.enter_context(connected(address, self._folder))


def _options_of(part: Part, options: ImportOptions) -> ImportOptions:
    return replace(
        options,
        encoding=part.encoding or options.encoding,
        dates=DateOrder(part.dates) if part.dates else options.dates,
        timezone=part.timezone or options.timezone,
    )


def _translated(batches: Iterable[Batch], part: Part) -> Iterable[Batch]:
    for batch in batches:
        count = len(batch.lines)
        batch = replace(
            batch, cells=batch.cells | {c: pa.repeat(v, count) for c, v in part.constants.items()}
        )
        for column, unwanted in part.skip.items():
            batch = _only(batch, _places_in(unwanted, batch.cells[column]).is_null())
        cells = dict(batch.cells)
        for column, ours in part.values.items():
            renamed = pa.array(ours.values(), pa.string()).take(_places_in(ours, cells[column]))
            cells[column] = pc.coalesce(renamed, cells[column])
        yield replace(batch, cells=cells)


def _places_in(listed: Iterable[str], cells: pa.Array) -> pa.Array:
    """Where each cell stands in the list: as it is typed, or else in any case."""
    given, names = pc.utf8_trim_whitespace(cells.fill_null("")), pa.array(list(listed), pa.string())
    return pc.coalesce(pc.index_in(given, names), pc.index_in(pc.utf8_lower(given), pc.utf8_lower(names)))


def _only(batch: Batch, is_kept: pa.Array) -> Batch:
    """A row of the wrong shape is kept, to be reported: its cells may stand in the wrong columns."""
    kept = [at for at, keep in enumerate(is_kept.to_pylist()) if keep or at in batch.faults]
    return Batch(
        [batch.lines[at] for at in kept],
        {column: cells.take(pa.array(kept, pa.int64())) for column, cells in batch.cells.items()},
        {new: batch.faults[old] for new, old in enumerate(kept) if old in batch.faults},
    )
