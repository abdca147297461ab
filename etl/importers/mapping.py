"""The sources that a mapping names, with their columns and values turned into ours."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

import psycopg
import pyarrow as pa
import sqlalchemy as sa

from ..errors import EtlError
from ..times import DateOrder
from ..values import composed
from .arrow import pc
from .database import Query, connected, has_table
from .folder import file_source
from .hiding import refuse_hiding_columns
from .lists import with_lists_split
from .mapping_format import TABLES, Part, read_mapping
from .marks import read_mark, write_mark
from .options import ImportOptions
from .set_aside import forget_other_sources
from .sources import DELETED, Batch, Source, Upkeep, Wanted


class MappedSite(ExitStack):
    """Keeps the other database open for as long as its sources are read."""

    def __init__(self, connection: psycopg.Connection, path: Path, options: ImportOptions) -> None:
        super().__init__()
        self._connection, self._path, self._options = connection, path, options
        self._mapping = read_mapping(path)

    def sources(self) -> list[Source]:
        sources = [
            self._source(TABLES[name], part, f"SELECT for {name}{_told_apart(part, number, parts)}")
            for name, parts in self._mapping.tables.items()
            for number, part in enumerate(parts, 1)
        ]
        forget_other_sources(self._connection, [source.upkeep for source in sources if source.upkeep])
        return sources

    def _source(self, table: sa.Table, part: Part, name: str) -> Source:
        options = _options_of(part, self._options)
        wanted = part.wanted(table).ignoring(options.ignore)
        if part.file:
            file = self._path.parent / os.path.expanduser(part.file)  # noqa: PTH111 (Path's raises for ~nobody)
            source = _mapped(partial(file_source, file, table, options=options), wanted, part)
            return replace(source, upkeep=self._upkeep(table, part))
        part = part.model_copy(update={"select": self._with_subqueries(part.select or "")})
        query = Query(self._database, name, part.select or "", options.zone)
        time_column = part.time_column and query.column(part.columns.get(part.time_column, part.time_column))
        deleted_column = part.deleted_column and query.column(wanted.headers[DELETED])

        def selected(since: datetime | None) -> Source:
            rows = partial(query.rows, time_column, since, deleted_column)
            return _mapped(partial(query.source, rows, table, options=options), wanted, part)

        whole = selected(None)
        if not time_column or "audience" in whole.columns:  # closing a question need not move its time
            return replace(whole, upkeep=self._upkeep(table, part))
        since = self._advance(table, part, query.newest(time_column))
        return replace(selected(since), upkeep=self._upkeep(table, part, since, selected))

    def _with_subqueries(self, select: str) -> str:
        """Puts each in place of its `{name}`. The last goes first, since it may name those before it."""
        for name, subquery in reversed(self._mapping.subqueries.items()):
            if f"{{{name}}}" in select:
                text = subquery if isinstance(subquery, str) else self._first_version(name, subquery)
                select = select.replace(f"{{{name}}}", f"({text.strip().removesuffix(';')}\n)")
        return select

    def _first_version(self, name: str, versions: dict[str, str]) -> str:
        for table, select in versions.items():
            if has_table(self._database, table):
                return select
        raise EtlError(
            f"The subquery {name} needs one of the tables {', '.join(versions)}; "
            "check the mapping's database, or add a version for a table that it has."
        )

    def _upkeep(
        self,
        table: sa.Table,
        part: Part,
        since: datetime | None = None,
        source_from: Callable[[datetime], Source] | None = None,
    ) -> Upkeep:
        is_mirror = part.mode == "mirror"
        label = hashlib.sha256(f"{table.name} {part.label(self._path.name)}".encode()).digest()
        return Upkeep(
            mapping=self._path.name,
            definition=self._definition(table, part),
            owner=int.from_bytes(label[:8], signed=True),
            is_mirror=is_mirror,
            sets_aside=(part.bad_rows or self._mapping.bad_rows) == "set-aside",
            max_deleted_share=part.max_deleted_share if is_mirror or part.deleted_column else None,
            since=since,
            source_from=source_from,
        )

    def _advance(self, table: sa.Table, part: Part, newest: datetime | None) -> datetime | None:
        """Move the mark, and return where to start reading. An edited source has no mark yet."""
        mark = read_mark(self._connection, source := self._definition(table, part), table)
        if newest:
            write_mark(self._connection, source, newest)
        return None if mark is None or self._options.full else mark - timedelta(hours=part.overlap_hours)

    def _definition(self, table: sa.Table, part: Part) -> str:
        url = self._database.engine.url if part.select else None
        origin = f"{url.host} {url.port} {url.database}" if url else self._path.name
        keys = part.model_dump_json(exclude_defaults=True, exclude={"overlap_hours", "bad_rows"})
        return f"{table.name} {hashlib.sha256(f'{origin} {keys}'.encode()).hexdigest()[:16]}"

    @cached_property
    def _database(self) -> sa.Connection:
        address = self._mapping.database or os.environ.get(self._mapping.database_env or "")
        if not address:
            raise EtlError("The variable that database_env names is not set; set it to the database's URL.")
        return self.enter_context(connected(address, self._path.parent))


def _told_apart(part: Part, number: int, parts: list[Part]) -> str:
    return f" ({part.name})" if part.name else f" #{number}" if len(parts) > 1 else ""


def _options_of(part: Part, options: ImportOptions) -> ImportOptions:
    return replace(
        options,
        encoding=part.encoding or options.encoding,
        dates=DateOrder(part.dates) if part.dates else options.dates,
        timezone=part.timezone or options.timezone,
        time_format=part.time_format or options.time_format,
        quoting=part.quoting or options.quoting,
        escapes=part.escapes or options.escapes,
        null=part.null or options.null,
        split=part.split or options.split,
        sheet=part.sheet,
    )


def _mapped(open_source: Callable[[Wanted], Source], wanted: Wanted, part: Part) -> Source:
    theirs = with_lists_split(replace(open_source(wanted), headers=part.columns))
    ours = replace(
        theirs.ignoring([*part.ignore, *theirs.options.ignore, part.time_column or ""]),
        columns=[*(column for column in theirs.columns if column != DELETED), *part.constants],
        read=lambda: _translated(theirs.read(), part),
    )
    refuse_hiding_columns(ours, open_source, has_deleted_column=bool(part.deleted_column))
    return ours


def _translated(batches: Iterable[Batch], part: Part) -> Iterable[Batch]:
    for batch in batches:
        batch = batch.with_constants(part.constants)
        for column, unwanted in part.skip.items():
            batch = _only(batch, _places_in(unwanted, batch.cells[column]).is_null())
        cells = dict(batch.cells)
        for column, ours in part.values.items():
            renamed = pa.array(ours.values(), pa.string()).take(_places_in(ours, cells[column]))
            cells[column] = pc.coalesce(renamed, cells[column])
        yield replace(batch, cells=cells)


def _places_in(listed: Iterable[str], cells: pa.Array) -> pa.Array:
    """Where each cell stands in the list: as it is typed, or else in any case."""
    distinct = pc.utf8_trim_whitespace(cells.fill_null("")).dictionary_encode()
    given, names = (
        pa.array(map(composed, texts), pa.string()) for texts in (distinct.dictionary.to_pylist(), listed)
    )
    places = pc.coalesce(pc.index_in(given, names), pc.index_in(pc.utf8_lower(given), pc.utf8_lower(names)))
    return places.take(distinct.indices)


def _only(batch: Batch, is_kept: pa.Array) -> Batch:
    """A row of the wrong shape is kept, to be reported: its cells may stand in the wrong columns."""
    return batch.take([at for at, keep in enumerate(is_kept.to_pylist()) if keep or at in batch.faults])
