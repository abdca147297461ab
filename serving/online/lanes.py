"""Calls to a database that may be away or may hang, for callers that must do neither."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Semaphore
from typing import TypeVar

from ...store.failures import is_outage
from .errors import Unavailable

Result = TypeVar("Result")


class Lane:
    """A few threads, and a short line for them. Calls that hang fill it, and later ones then fail at once."""

    def __init__(self, database: str, threads: int, line: int = 0) -> None:
        self._database, self._pool, self._room = (
            database,
            ThreadPoolExecutor(threads),
            Semaphore(threads + line),
        )

    async def run(self, work: Callable[[], Result], seconds: float | None) -> Result:
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._submit(work)), seconds)
        except TimeoutError:
            raise self._too_slow() from None

    def wait_for(self, work: Callable[[], Result], seconds: float) -> Result:
        try:
            return self._submit(work).result(seconds)
        except TimeoutError:
            raise self._too_slow() from None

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
            if is_outage(error):  # its own words may name hosts and users
                raise Unavailable(f"{self._database} is not available") from error
            raise
        finally:
            self._room.release()

    def _too_slow(self) -> Unavailable:
        return Unavailable(f"{self._database} does not answer in time")
