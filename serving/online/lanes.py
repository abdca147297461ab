"""Calls to a database that may be away or may hang, for callers that must do neither."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Semaphore
from typing import TypeVar

from ...store.failures import explain
from .errors import Late, Unavailable

Result = TypeVar("Result")
log = logging.getLogger(__name__)

QUIET_SECONDS = 60  # between warnings


class Lane:
    """A few threads, and a short line for them. Calls that hang fill it, and later ones then fail at once."""

    def __init__(self, database: str, threads: int, line: int = 0) -> None:
        self._database, self._pool, self._room = (
            database,
            ThreadPoolExecutor(threads),
            Semaphore(threads + line),
        )
        self._quiet_until = 0.0

    async def run(self, work: Callable[[], Result], seconds: float | None) -> Result:
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._submit(work)), seconds)
        except TimeoutError:
            raise self._too_slow() from None

    def wait_for(self, work: Callable[[], Result], seconds: float) -> Result:
        future = self._submit(work)
        try:
            return future.result(seconds)
        except TimeoutError:
            raise Late(str(self._too_slow()), future) from None

    def _submit(self, work: Callable[[], Result]) -> Future[Result]:
        if not self._room.acquire(blocking=False):
            raise self._too_slow()
        future = self._pool.submit(self._attempt, work)
        future.add_done_callback(lambda done: done.cancelled() and self._room.release())
        return future

    def _attempt(self, work: Callable[[], Result]) -> Result:
        try:
            return work()
        except Exception as error:
            if (line := explain(error)) is None:
                raise
            if time.monotonic() > self._quiet_until:
                log.warning(line)
                self._quiet_until = time.monotonic() + QUIET_SECONDS
            raise Unavailable(f"{self._database} is not available") from error  # the line may name hosts
        finally:
            self._room.release()

    def _too_slow(self) -> Unavailable:
        return Unavailable(f"{self._database} does not answer in time")
