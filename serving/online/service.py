"""All that a server can be asked, and which way it answers when a part of it is away."""

import asyncio
import logging
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

import psycopg
from sqlalchemy.exc import DBAPIError

from ...etl.graph import Graph
from ...gnn.data.live import ANYONE
from ...gnn.data.relations import TASKS, Task
from ...store.keys import TRUSTED_SECONDS, Holder, digest_of, valid_keys
from ...store.site import Site
from ..impressions import Impression, record_impressions
from .dispatcher import Dispatcher
from .errors import Busy, Refused, Unavailable
from .lanes import Lane
from .pages import DEEPEST, Cursor, Ranked, Wanted
from .stored import eligible, rehearse, stored_feed, stored_related
from .worker import Order

Result = TypeVar("Result")
log = logging.getLogger(__name__)

QUICK_SECONDS, READ_SECONDS, WRITE_SECONDS = 0.5, 3, 5
FLUSH_SECONDS, FLUSHED_AT_ONCE = 0.25, 5_000
WARM_SECONDS = 2
STORED_SECONDS = 1  # after which what is trending stands in for the stored lists
TRENDING_SECONDS, TRENDING_SIZE = 60, 100
MOST_IMPRESSIONS = 200_000  # that wait in memory for Postgres; beyond that, the oldest are lost


class Feed(NamedTuple):
    request_id: str
    ranked: Ranked
    first_rank: int
    next_cursor: str | None


class Service:
    def __init__(self, site: Site) -> None:
        self.site, self.dispatcher = site, Dispatcher(site.settings)
        self._postgres, self._neo4j = Lane("Postgres", 4, line=32), Lane("Neo4j", 4, line=64)
        self._for_rules = Lane("Postgres", 2, line=128)  # slow writes must not hold it up
        self._for_keys, self._for_impressions = Lane("Postgres", 1), Lane("Postgres", 1)
        with site.engine.connect() as connection:  # a server that was never there is a mistake, not an outage
            self._keys = valid_keys(connection)
        self._keys_read_at, self._reading_keys = -TRUSTED_SECONDS, None
        self.impressions = deque[Impression](maxlen=MOST_IMPRESSIONS)
        self._trending = dict[Task, Ranked]()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        ranking, flushing = asyncio.create_task(self.dispatcher.run()), asyncio.Event()
        logging_impressions = asyncio.create_task(self._log_impressions(until=flushing))
        upkeep = asyncio.create_task(self._keep_warm()), asyncio.create_task(self._keep_trending())
        try:
            yield
        finally:
            for task in (*upkeep, ranking):
                task.cancel()
            flushing.set()
            await asyncio.wait([ranking, logging_impressions], timeout=WRITE_SECONDS)

    async def holder_of(self, key: str) -> Holder | None:
        """While Postgres is away, the keys that were valid stay so."""
        if time.monotonic() - self._keys_read_at > TRUSTED_SECONDS:
            if self._reading_keys is None or self._reading_keys.done():
                self._reading_keys = asyncio.create_task(self._read_keys())
            await asyncio.shield(self._reading_keys)
        return self._keys.get(digest_of(key))

    async def is_ready(self) -> bool:
        """By the model or, once that has had its chance to load, without it."""
        if self.dispatcher.release is None and self.dispatcher.has_tried:
            if self._trending:
                return True
            with suppress(Unavailable):
                return bool(
                    await self._from_graph(lambda graph: graph.read("MATCH (r:Release) RETURN 1 LIMIT 1"))
                )
        return self.dispatcher.release is not None

    async def feed(self, wanted: Wanted, fresh: bool, surface: str | None) -> Feed:
        """With a `surface`, the page is logged as impressions."""
        size = min(wanted.size, DEEPEST - len(wanted.shown))
        wanted = wanted._replace(size=size + 1)  # to see whether there is a next page
        try:
            ranked, is_current = await self.dispatcher.feed(wanted, fresh)
        except Busy:
            raise
        except Unavailable:
            ranked, is_current = await self._without_model(wanted, fresh)
        items = ranked.items
        if not is_current:
            items = await self._still_eligible(wanted.task, wanted.doctor_id, items, fresh)
        # A ranking that was cut at the page's end goes on, even if some of it is struck out.
        has_more = len(items) > size or (ranked.as_of is not None and len(ranked.items) > size)
        items = items[:size]
        cursor = wanted.shown.after(item.id for item in items) if has_more and items else None
        feed = Feed(uuid.uuid4().hex, ranked._replace(items=items), len(wanted.shown) + 1, cursor)
        if surface is not None and ranked.source != "default":
            now = datetime.now(UTC).isoformat()
            self.impressions.extend(
                Impression(
                    wanted.doctor_id,
                    item.id,
                    now,
                    surface,
                    rank,
                    feed.request_id,
                    ranked.release,
                    item.reason,
                    wanted.task,
                    item.score,
                    item.team,
                )
                for rank, item in enumerate(items, feed.first_rank)
            )
        return feed

    async def related(self, question_id: str, doctor_id: str | None, k: int, fresh: bool) -> list[Any]:
        order = Order("related", (question_id, doctor_id, k), (doctor_id,) if doctor_id else (), fresh)
        try:
            rows, is_current = await self.dispatcher.ask(order, is_patient=fresh)
        except Busy:
            raise
        except Unavailable:
            work = partial(stored_related, question_id=question_id, doctor_id=doctor_id)
            rows, is_current = await self._from_graph(work), False
        return rows if is_current else (await self._still_eligible("view", doctor_id, rows, fresh))[:k]

    async def similar(self, text: str, k: int) -> list[Any]:
        rows, is_current = await self.dispatcher.ask(Order("similar", (text, k)), is_patient=True)
        return rows if is_current else await self._still_eligible("view", None, rows, fresh=False)

    async def experts(self, question_id: str, k: int, fresh: bool) -> list[dict[str, Any]]:
        order = Order("experts", (question_id, k), fresh=fresh)
        return (await self.dispatcher.ask(order, is_patient=True))[0]

    async def transact(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Calls `work` with a connection and the arguments. When it returns, Postgres has committed."""
        return await self._postgres.run(partial(self._in_transaction, work, *arguments), WRITE_SECONDS)

    def _in_transaction(self, work: Callable[..., Result], *arguments: Any) -> Result:
        try:
            with self.site.engine.begin() as connection:
                return work(connection, *arguments)
        except DBAPIError as error:
            if isinstance(error.orig, psycopg.errors.ProgramLimitExceeded):
                raise Refused("id", "the ids of one row may have 2,600 bytes together") from error
            if isinstance(error.orig, psycopg.IntegrityError):
                raise Refused("id", "a row that it refers to was deleted meanwhile") from error
            raise

    async def _from_graph(self, work: Callable[[Graph], Result], seconds: float = READ_SECONDS) -> Result:
        return await self._neo4j.run(lambda: work(replace(self.site.graph, retry_seconds=0)), seconds)

    async def _without_model(self, wanted: Wanted, fresh: bool) -> tuple[Ranked, bool]:
        """With whether it has been held to the rules in Postgres."""
        read, trending = partial(stored_feed, wanted=wanted), self._trending.get(wanted.task)
        if fresh or wanted.topics or not trending:
            return await self._from_graph(read), False
        with suppress(Unavailable):  # a Neo4j that has just started takes seconds to plan the query
            return await self._from_graph(read, STORED_SECONDS), False
        items = [item for item in trending.items if item.id not in wanted.shown]
        items = await self._still_eligible(wanted.task, wanted.doctor_id, items, fresh=True)
        return Ranked("trending", items, trending.release), True

    async def _still_eligible(
        self, task: Task, doctor_id: str | None, rows: Sequence[Any], fresh: bool
    ) -> list[Any]:
        """For what was ranked on old data. Without Postgres, that is the best that there is."""
        work = partial(self._in_transaction, eligible, task, doctor_id, [row[0] for row in rows])
        try:
            allowed = await self._for_rules.run(work, READ_SECONDS if fresh else QUICK_SECONDS)
        except Unavailable:
            if fresh:
                raise
            return list(rows)
        return [row for row in rows if row[0] in allowed]

    async def _keep_warm(self) -> None:
        while True:
            with suppress(Unavailable):
                await self._from_graph(rehearse)
            await asyncio.sleep(WARM_SECONDS)

    async def _keep_trending(self) -> None:
        while True:
            try:
                for task in TASKS:
                    wanted = Wanted(ANYONE, task, TRENDING_SIZE, Cursor(), ())
                    self._trending[task], _ = await self.dispatcher.feed(wanted, fresh=False)
            except Unavailable:
                await asyncio.sleep(QUICK_SECONDS)
            else:
                await asyncio.sleep(TRENDING_SECONDS)

    async def _read_keys(self) -> None:
        started = time.monotonic()
        with suppress(Unavailable):
            self._keys = await self._for_keys.run(partial(self._in_transaction, valid_keys), QUICK_SECONDS)
        self._keys_read_at = started

    async def _log_impressions(self, until: asyncio.Event) -> None:
        while not until.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(until.wait(), FLUSH_SECONDS)
            while self.impressions:
                batch = [
                    self.impressions.popleft() for _ in range(min(len(self.impressions), FLUSHED_AT_ONCE))
                ]
                try:
                    await self._for_impressions.run(
                        partial(self._in_transaction, record_impressions, batch), None
                    )
                except Unavailable:
                    self.impressions = deque([*batch, *self.impressions], MOST_IMPRESSIONS)
                    break
                except Exception:
                    log.exception("%d impressions could not be written:", len(batch))
                if len(batch) < FLUSHED_AT_ONCE:
                    break
