"""All that a server can be asked, and which way it answers when a part of it is away."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

import psycopg
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from ...etl.graph import Graph
from ...gnn.data.relations import TASKS, Task
from ...gnn.data.rules import ANYONE
from ...store.site import Site
from ...text.search.engine import Hit
from ...text.search.words import Filter
from ..errors import Busy, Refused, Unavailable
from ..impressions import Impression
from ..knowledge.results import Specialist
from ..search.labels import FOR_ANYONE, visibility_for
from .digest_client import DigestClient
from .dispatcher import Dispatcher
from .executors import Executor, PostgresExecutor
from .filtering import EligibilityFilter
from .impression_log import ImpressionLog
from .key_ring import KeyRing
from .pages import DEEPEST, Cursor, FeedQuery, RankedExpert, RankedFeed, SimilarQuestion
from .recent import ChangedPairs
from .search_client import SearchClient
from .stored import matching_ids, stored_feed, stored_related, warm_up, with_profiles

Result = TypeVar("Result")

QUICK_SECONDS, READ_SECONDS, WRITE_SECONDS = 0.5, 3, 5
WARM_SECONDS = 2
STORED_SECONDS = 1  # after which what is trending stands in for the stored lists
TRENDING_SECONDS, TRENDING_SIZE = 60, 100


class FeedPage(NamedTuple):
    request_id: str
    ranked: RankedFeed
    first_rank: int
    next_cursor: str | None


class SearchPage(NamedTuple):
    hits: list[Hit]
    next_cursor: str | None


class Service:
    def __init__(self, site: Site) -> None:
        self.site, self.dispatcher = site, Dispatcher(site.settings)
        self.searcher, self.digests = SearchClient(site.settings), DigestClient(site.settings)
        self._postgres, self._neo4j = PostgresExecutor(site, 4, queue=32), Executor("Neo4j", 4, queue=64)
        # Each has threads of its own, which slow writes cannot take.
        self.keys, self.impressions = KeyRing(site), ImpressionLog(PostgresExecutor(site, 1))
        self._filter = EligibilityFilter(PostgresExecutor(site, 2, queue=128), PostgresExecutor(site, 1))
        self._trending = dict[Task, RankedFeed]()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        ranking, flushing = asyncio.create_task(self.dispatcher.run()), asyncio.Event()
        logging_impressions = asyncio.create_task(self.impressions.keep_writing(until=flushing))
        polling = self._filter.keep_polling(lambda: self.dispatcher.as_of)
        loops = polling, self.searcher.run(), self.keys.keep_fresh(), self._keep_warm(), self._keep_trending()
        upkeep = [asyncio.create_task(each) for each in (*loops, self.digests.run())]
        try:
            yield
        finally:
            for task in (*upkeep, ranking):
                task.cancel()
            flushing.set()
            await asyncio.wait([*upkeep, ranking, logging_impressions], timeout=WRITE_SECONDS)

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

    async def feed(self, query: FeedQuery, fresh: bool, surface: str | None) -> FeedPage:
        """With a `surface`, the page is logged as impressions."""
        size = min(query.size, DEEPEST - len(query.shown))
        query = query._replace(size=size + 1)  # to see whether there is a next page
        try:
            ranked, stale_since = await self.dispatcher.feed(query, fresh)
        except Busy:
            raise
        except Unavailable:
            ranked = await self._without_model(query, fresh)
            items = ranked.items
        else:
            items = ranked.items
            if stale_since:
                items = await self._filter.questions(query.task, query.doctor_id, items, stale_since)
        # A ranking that was cut at the page's end goes on, even if some of it is struck out.
        has_more = len(items) > size or len(ranked.items) > size
        items = items[:size]
        cursor = query.shown.after(item.id for item in items) if has_more and items else None
        feed = FeedPage(uuid.uuid4().hex, ranked._replace(items=items), len(query.shown) + 1, cursor)
        if surface is not None and ranked.source != "default":
            self.impressions.add(_impressions(query, feed, surface))
        return feed

    async def related(
        self, question_id: str, doctor_id: str | None, k: int, fresh: bool
    ) -> list[SimilarQuestion]:
        try:
            rows, stale_since = await self.dispatcher.ask(
                "related", question_id, doctor_id, k, fresh=fresh, is_patient=fresh
            )
        except Busy:
            raise
        except Unavailable:
            as_of = None if fresh else self._filter.recent.synced_at
            rows = await self._from_graph(
                partial(stored_related, question_id=question_id, doctor_id=doctor_id)
            )
            return (await self._filter.related(question_id, doctor_id, rows, as_of))[:k]
        return await self._filter.related(question_id, doctor_id, rows, stale_since) if stale_since else rows

    async def search(
        self, text: str, wanted: Filter, doctor_id: str | None, k: int, shown: Cursor
    ) -> SearchPage:
        k = min(k, DEEPEST - len(shown))
        hits, has_more = await self._found("search", text, wanted, doctor_id, k, shown, len(shown))
        return SearchPage(hits, shown.after(hit.id for hit in hits) if has_more and hits else None)

    async def search_all(self, text: str) -> list[str]:
        """For editors, who also see what is hidden."""
        return (await self.searcher.questions.call("matching", text, Filter(), DEEPEST)).value

    async def similar(self, text: str, doctor_id: str | None, k: int) -> list[Hit]:
        hits, _ = await self._found("similar", text, Filter(), doctor_id, k)
        return hits

    async def experts(self, question_id: str, k: int, fresh: bool) -> list[RankedExpert]:
        rows, stale_since = await self.dispatcher.ask("experts", question_id, k, fresh=fresh)
        with suppress(Unavailable):
            rows = await self._postgres.transact(with_profiles, rows, seconds=QUICK_SECONDS)
        return await self._filter.experts(question_id, rows, stale_since) if stale_since else rows

    async def specialists(self, question_id: str, k: int) -> list[Specialist]:
        return (await self.searcher.experts.call("for_question", question_id, k)).value

    async def specialists_in(self, text: str, k: int) -> list[Specialist]:
        return (await self.searcher.experts.call("for_text", text, k)).value

    async def read(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Calls `work` with a connection and the arguments."""
        return await self._postgres.transact(work, *arguments, seconds=WRITE_SECONDS)

    async def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """The same, committed. From then on this server honours it, whatever becomes of Postgres."""

        def noted(connection: Connection) -> tuple[Result, ChangedPairs]:
            return work(connection, *arguments), self._filter.recent.poll(connection)

        result, changed = await self._postgres.transact(
            partial(_refusing_bad_rows, noted), seconds=WRITE_SECONDS
        )
        self._filter.recent.acknowledge(changed)
        return result

    async def _found(
        self, method: str, text: str, wanted: Filter, doctor_id: str | None, k: int, *paging: Any
    ) -> tuple[list[Hit], bool]:
        """With whether there are more."""
        visibility = await self.read(visibility_for, doctor_id) if doctor_id else FOR_ANYONE
        if visibility is None:
            return [], False
        reply = await self.searcher.questions.call(
            method, text, wanted._replace(visibility=visibility), k + 1, *paging
        )
        hits = reply.value
        if reply.stale_since:
            hits = await self._filter.hits(doctor_id, hits, reply.stale_since)
        return hits[:k], len(reply.value) > k

    async def _from_graph(self, work: Callable[[Graph], Result], seconds: float = READ_SECONDS) -> Result:
        return await self._neo4j.run(lambda: work(replace(self.site.graph, retry_seconds=0)), seconds)

    async def _without_model(self, query: FeedQuery, fresh: bool) -> RankedFeed:
        trending = None if fresh or query.topics else self._trending.get(query.task)
        as_of = None if fresh else self._filter.recent.synced_at
        try:  # a Neo4j that has just started takes seconds to plan the query
            seconds = STORED_SECONDS if trending else READ_SECONDS
            ranked = await self._from_graph(partial(stored_feed, query=query), seconds)
        except Unavailable:
            if not trending:
                raise
            items = [item for item in trending.items if item.id not in query.shown]
            ranked, as_of = RankedFeed("trending", items, trending.release), None  # it knows nothing of them
        items = await self._filter.questions(query.task, query.doctor_id, ranked.items, as_of)
        if query.goes_by_answers:
            matching = await self.read(matching_ids, [item.id for item in items], query.answered, query.since)
            items = [item for item in items if item.id in matching]
        return ranked._replace(items=items)

    async def _keep_warm(self) -> None:
        while True:
            with suppress(Unavailable):
                await self._from_graph(warm_up)
            await asyncio.sleep(WARM_SECONDS)

    async def _keep_trending(self) -> None:
        while True:
            try:
                for task in TASKS:
                    query = FeedQuery(ANYONE, task, TRENDING_SIZE, Cursor(), ())
                    self._trending[task], _ = await self.dispatcher.feed(query, fresh=False)
            except Unavailable:
                await asyncio.sleep(QUICK_SECONDS)
            else:
                await asyncio.sleep(TRENDING_SECONDS)


def _refusing_bad_rows(work: Callable[[Connection], Result], connection: Connection) -> Result:
    try:
        return work(connection)
    except DBAPIError as error:
        if isinstance(error.orig, psycopg.errors.ProgramLimitExceeded):
            raise Refused("id", "the ids of one row may have 2,600 bytes together") from error
        if isinstance(error.orig, psycopg.IntegrityError):
            raise Refused("id", "a row that it refers to was deleted meanwhile") from error
        raise


def _impressions(query: FeedQuery, feed: FeedPage, surface: str) -> Iterator[Impression]:
    now = datetime.now(UTC).isoformat()
    for position, item in enumerate(feed.ranked.items, feed.first_rank):
        yield Impression(
            doctor_id=query.doctor_id,
            question_id=item.id,
            shown_at=now,
            surface=surface,
            position=position,
            request_id=feed.request_id,
            release=feed.ranked.release,
            reason=item.reason,
            task=query.task,
            score=item.score,
            team=item.team,
        )
