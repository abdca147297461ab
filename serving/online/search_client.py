"""Hands searches to the searcher's process, one of each kind at a time, and keeps that up to date."""

import asyncio
import logging
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from ...store.settings import Settings
from ..errors import Unavailable
from .dispatcher import IDLE_SECONDS, MOST_WAITING, PATIENT_SECONDS, RETRY_SECONDS
from .executors import Executor
from .processes import exchange, helper_process
from .search_worker import SearchReply, work

log = logging.getLogger(__name__)

EXPERTS_IDLE_SECONDS, EXPERTS_PATIENT_SECONDS = 5, 30


class SearchThread:
    """One thread of that process. It catches up every `idle_seconds` while nobody asks."""

    def __init__(self, name: str, idle_seconds: float, patient_seconds: float) -> None:
        self._executor = Executor(name, 1, queue=MOST_WAITING)
        self._idle_seconds, self._patient_seconds = idle_seconds, patient_seconds
        self._pipe: Connection

    async def call(self, method: str, *arguments: Any) -> SearchReply:
        """It waits for an index that is still being made."""
        call = (method, *arguments)
        reply = await self._executor.run(lambda: exchange(self._pipe, call), self._patient_seconds)
        if reply.error:
            raise reply.error
        return reply

    async def tend(self, pipe: Connection) -> None:
        """Until the process has ended."""
        self._pipe = pipe
        while reply := await self._catch_up():
            await asyncio.sleep(RETRY_SECONDS if reply.error else 0 if reply.has_work else self._idle_seconds)

    async def _catch_up(self) -> SearchReply | None:
        def attempt() -> SearchReply | None:
            with suppress(Unavailable):
                return exchange(self._pipe, ())

        try:
            return await self._executor.run(attempt, None)
        except Unavailable:  # the queue is full of searches, which catch up too
            return SearchReply()


class SearchClient:
    """`questions` has the methods of `SearchEngine`, and `experts` those of `ExpertFinder`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.questions = SearchThread("search", IDLE_SECONDS, PATIENT_SECONDS)
        self.experts = SearchThread("the search for experts", EXPERTS_IDLE_SECONDS, EXPERTS_PATIENT_SECONDS)

    async def run(self) -> None:
        """Until it is cancelled."""
        while True:
            with helper_process(work, self._settings, pipes=2) as (searches, experts):
                async with asyncio.TaskGroup() as tasks:
                    tending = tasks.create_task(self.experts.tend(experts))
                    await self.questions.tend(searches)
                    tending.cancel()
            log.warning("The searcher's process has ended; starting another.")
            await asyncio.sleep(RETRY_SECONDS)
