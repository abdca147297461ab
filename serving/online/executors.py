"""Calls that may fail or hang, for callers that must do neither."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from anyio import CapacityLimiter, move_on_after, to_thread
from sqlalchemy import text

from ...store.failures import explain
from ...store.site import Site
from ..errors import Unavailable

Result = TypeVar("Result")
log = logging.getLogger(__name__)

QUIET_SECONDS = 60  # between warnings
LIMIT = text("""
    SELECT set_config('statement_timeout', :limit, true),
           set_config('idle_in_transaction_session_timeout', :limit, true)""")


class Executor:
    """A few threads and a short queue. A call that hangs keeps its thread, so later ones fail at once."""

    def __init__(self, name: str, threads: int, queue: int = 0) -> None:
        self._name, self._limiter, self._queue = name, CapacityLimiter(threads), queue
        self._quiet_until = 0.0

    async def run(self, work: Callable[[], Result], seconds: float | None) -> Result:
        if self._limiter.available_tokens or self._limiter.statistics().tasks_waiting < self._queue:
            with move_on_after(seconds):
                return await to_thread.run_sync(
                    self._call, work, abandon_on_cancel=True, limiter=self._limiter
                )
        raise Unavailable(f"{self._name} does not answer in time")

    def _call(self, work: Callable[[], Result]) -> Result:
        try:
            return work()
        except Exception as error:
            if (line := explain(error)) is None:
                raise
            if time.monotonic() > self._quiet_until:
                log.warning(line)
                self._quiet_until = time.monotonic() + QUIET_SECONDS
            raise Unavailable(f"{self._name} is not available") from error  # the line may name hosts


class PostgresExecutor(Executor):
    def __init__(self, site: Site, threads: int, queue: int = 0) -> None:
        super().__init__("Postgres", threads, queue)
        self._site = site

    async def transact(self, work: Callable[..., Result], *arguments: Any, seconds: float | None) -> Result:
        """Calls `work` with a connection and the arguments. When this returns, Postgres has committed.

        A commit never begins once the time is up, when the caller may have repeated or replaced the work.
        """
        deadline = time.monotonic() + (seconds or math.inf)

        def in_transaction() -> Result:
            with self._site.engine.begin() as connection:
                if seconds:
                    connection.execute(LIMIT, {"limit": f"{seconds}s"})
                result = work(connection, *arguments)
                if time.monotonic() > deadline:
                    raise Unavailable("Postgres does not answer in time")
                return result

        return await self.run(in_transaction, seconds)
