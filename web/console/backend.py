"""What the pages ask of the site, done in threads of the console's own, so that no app waits for them."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import Depends, Request
from sqlalchemy import Connection

from ...etl.far_times import read_far_times
from ...serving.errors import NotFound, Refused, Unavailable
from ...serving.online.executors import Executor
from ...serving.online.service import Service
from ...store.edits import Edit, carry_out
from ...store.errors import SiteError
from ...store.failures import explain
from ...store.site import Site
from ...store.summaries import Count, Summary, make_summary, read_summary
from ...store.sync import sync_site
from .presses import Presses
from .rendering import as_sentence

Result = TypeVar("Result")
RunCommand = Callable[[list[str]], str | None]  # runs `mednet`, and gives why it failed, if it did
log = logging.getLogger(__name__)

READ_SECONDS, RANK_SECONDS, COUNT_SECONDS = 10, 3, 0.5
REST = 20  # a summary is counted again once it is so many times as old as its counting took


class Counted(NamedTuple):
    summary: Summary | None
    is_counting: bool


class Backend:
    def __init__(self, service: Service, run_command: RunCommand) -> None:
        self.service, self.site, self._run_command = service, Site(service.site.settings), run_command
        self.presses = Presses()
        self._executor = Executor("Postgres", 4, queue=32)
        self._counts: dict[str, Future[None]] = {}
        self._counting = threading.Lock()
        self._sync: Future[None] | None = None

    async def read(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Calls `work` with a connection and the arguments."""

        def connected() -> Result:
            with self.site.engine.begin() as connection:
                connection.exec_driver_sql("SET LOCAL jit = off")
                read_far_times(connection)
                return work(connection, *arguments)

        return await self.call(connected)

    async def call(self, work: Callable[[], Result]) -> Result:
        return await self._executor.run(work, READ_SECONDS)

    async def ranked(self, answer: Awaitable[Result]) -> Result | None:
        """None if the model cannot say just now, which should not cost the rest of a page."""
        with suppress(Unavailable, NotFound, TimeoutError):
            return await asyncio.wait_for(answer, RANK_SECONDS)
        return None

    async def counted(self, name: str, count: Count, is_stale: bool = False) -> Counted:
        """Current, if that is quick. Otherwise the last count, while a new one is made."""
        stored = await self.read(read_summary, name)
        is_due = is_stale or not stored or stored.age_seconds > REST * stored.seconds
        if is_due and _is_over(self._counts.get(name)):
            self._counts[name] = _in_thread(partial(self._count, name, count))
            if not stored or stored.seconds < COUNT_SECONDS:
                await _a_while(self._counts[name], COUNT_SECONDS)
        is_counting = not _is_over(self._counts.get(name))
        return Counted(await self.read(read_summary, name), is_counting)

    async def change(self, edit: Edit, work: Callable[[Connection], str]) -> tuple[int, str | None]:
        """Gives its id, and what `work` said if it succeeded. A sync follows, in case no scheduler runs."""
        said = Future[str]()

        def run(site: Site) -> None:
            try:
                with site.engine.begin() as connection:
                    sentence = work(connection)
            except Refused as refusal:
                raise SiteError(as_sentence(refusal.args[1])) from None
            said.set_result(sentence)
            self._sync = _in_thread(partial(self._sync_after, self._sync))

        id = await self._begin(edit, run, READ_SECONDS)
        return id, said.result() if said.done() else None

    async def start_job(self, edit: Edit, command: list[str]) -> int:
        """In a process of its own."""

        def run(_: Site) -> None:
            if failure := self._run_command(command):
                raise SiteError(failure)

        return await self._begin(edit, run, 0)

    async def _begin(self, edit: Edit, work: Callable[[Site], None], patience_seconds: float) -> int:
        opened = Future[int]()
        ended = _in_thread(partial(self._carry_out, edit, work, opened))
        await _a_while(opened, READ_SECONDS)
        if not (opened.done() and opened.result()):
            raise Unavailable("Postgres has not recorded the change. If it still does, Changes will list it")
        await _a_while(ended, patience_seconds)
        return opened.result()

    def _sync_after(self, earlier: Future[None] | None) -> None:
        if earlier:
            earlier.result()
        with Site(self.site.settings) as site:
            sync_site(site)

    def _count(self, name: str, count: Count) -> None:
        """On one core, and one at a time, since feeds need the rest."""
        with self._counting, self.site.engine.begin() as connection:
            connection.exec_driver_sql("SET LOCAL max_parallel_workers_per_gather = 0")
            make_summary(connection, name, count)

    def _carry_out(self, edit: Edit, work: Callable[[Site], None], opened: Future[int]) -> None:
        try:
            with Site(self.site.settings) as site:  # locks are a site's, and no two threads may share them
                carry_out(site, edit, work, opened.set_result)
        finally:
            if not opened.done():
                opened.set_result(0)  # no row


async def _backend(request: Request) -> Backend:
    return request.app.state.console


Console = Annotated[Backend, Depends(_backend)]


def _in_thread(work: Callable[[], None]) -> Future[None]:
    """Unlike a pool's thread, it does not keep a server from stopping. A failure is logged."""
    future = Future[None]()

    def run() -> None:
        try:
            work()
        except Exception as error:
            log.warning(explain(error) or "Unexpected error:", exc_info=None if explain(error) else error)
        future.set_result(None)

    threading.Thread(target=run, daemon=True).start()
    return future


def _is_over(future: Future[None] | None) -> bool:
    return future is None or future.done()


async def _a_while(future: Future[Any], seconds: float) -> None:
    await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)
