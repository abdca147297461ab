"""A server's copy of the valid keys, which no request waits for."""

import asyncio
import time
from contextlib import suppress

from ...store.keys import TRUSTED_SECONDS, Holder, digest_of, valid_keys
from ...store.site import Site
from ..errors import Unavailable
from .executors import PostgresExecutor

READ_SECONDS = 0.5


class KeyRing:
    def __init__(self, site: Site) -> None:
        self._postgres = PostgresExecutor(site, 1)  # its own thread, which slow writes cannot take
        with site.engine.connect() as connection:  # a server that was never there is a mistake, not an outage
            self._keys = valid_keys(connection)
        self._read_at, self._reading = -TRUSTED_SECONDS, None

    async def holder_of(self, key: str) -> Holder | None:
        """While Postgres is away, the keys that were valid stay so."""
        if time.monotonic() - self._read_at > TRUSTED_SECONDS:
            await self._refresh()
        return self._keys.get(digest_of(key))

    async def keep_fresh(self) -> None:
        while True:
            await self._refresh()
            await asyncio.sleep(TRUSTED_SECONDS * 0.7)

    async def _refresh(self) -> None:
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read())
        await asyncio.shield(self._reading)

    async def _read(self) -> None:
        started = time.monotonic()
        with suppress(Unavailable):
            self._keys = await self._postgres.transact(valid_keys, seconds=READ_SECONDS)
        self._read_at = started
