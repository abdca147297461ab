"""Hands searches to the searcher's process, one at a time, and keeps that up to date between them."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from ...store.settings import Settings
from .dispatcher import IDLE_SECONDS, MOST_WAITING, PATIENT_SECONDS, RETRY_SECONDS
from .errors import Unavailable
from .executors import Executor
from .processes import exchange, helper_process
from .search_worker import SearchReply, work

log = logging.getLogger(__name__)


class SearchClient:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._executor = settings, Executor("search", 1, queue=MOST_WAITING)
        self._pipe: Connection

    async def call(self, method: str, *arguments: Any) -> SearchReply:
        """A method of `SearchEngine`. It waits for an index that is still being made."""
        reply = await self._executor.run(partial(exchange, self._pipe, (method, *arguments)), PATIENT_SECONDS)
        if reply.error:
            raise reply.error
        return reply

    async def run(self) -> None:
        """Until it is cancelled."""
        while True:
            with helper_process(work, self._settings, pipes=1) as [self._pipe]:
                while reply := await self._tend():
                    await asyncio.sleep(
                        RETRY_SECONDS if reply.error else 0 if reply.has_work else IDLE_SECONDS
                    )
            log.warning("The searcher's process has ended; starting another.")
            await asyncio.sleep(RETRY_SECONDS)

    async def _tend(self) -> SearchReply | None:
        """None if the process has ended."""

        def attempt() -> SearchReply | None:
            with suppress(Unavailable):
                return exchange(self._pipe, ())

        try:
            return await self._executor.run(attempt, None)
        except Unavailable:  # the queue is full of searches, which catch up too
            return SearchReply()
