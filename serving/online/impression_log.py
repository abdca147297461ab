"""Impressions on their way to Postgres, so that no feed waits for them."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from sqlalchemy import Connection
from sqlalchemy.exc import DataError, IntegrityError

from ..errors import Unavailable
from ..impressions import Impression, record_impressions
from .executors import PostgresExecutor

log = logging.getLogger(__name__)

FLUSH_SECONDS, FLUSHED_AT_ONCE = 0.25, 5_000
MOST_WAITING = 200_000  # beyond that, the oldest are lost


class ImpressionLog:
    """An impression waits until it is written. `lost` counts those that found no room, or were refused."""

    def __init__(self, postgres: PostgresExecutor) -> None:
        self._postgres, self._last_error = postgres, ""
        self.waiting, self.lost = deque[Impression](), 0

    def add(self, impressions: Iterable[Impression]) -> None:
        self.waiting.extend(impressions)
        while len(self.waiting) > MOST_WAITING:
            self.waiting.popleft()
            self.lost += 1

    async def keep_writing(self, until: asyncio.Event) -> None:
        while not until.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(until.wait(), FLUSH_SECONDS)
            while await self.write_some() == FLUSHED_AT_ONCE:
                pass

    async def write_some(self) -> int:
        """Gives the number that are done with."""
        if not (batch := [self.waiting.popleft() for _ in range(min(len(self.waiting), FLUSHED_AT_ONCE))]):
            return 0
        try:
            self.lost += await self._postgres.transact(_record, batch, seconds=None)
        except Exception as error:
            if not isinstance(error, Unavailable) and repr(error) != self._last_error:
                log.exception("Impressions cannot be written, and wait in memory:")
            self._last_error = repr(error)
            self.waiting.extendleft(reversed(batch))
            return 0
        return len(batch)


def _record(connection: Connection, batch: list[Impression]) -> int:
    """Gives the number that Postgres refuses for their own values. Halving spares the rest."""
    try:
        with connection.begin_nested():
            record_impressions(connection, batch)
    except (DataError, IntegrityError) as error:
        if len(batch) == 1:
            log.warning("Postgres refused an impression: %s", type(error.orig).__name__)
            return 1
        middle = len(batch) // 2
        return _record(connection, batch[:middle]) + _record(connection, batch[middle:])
    return 0
