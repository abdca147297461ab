"""A server's copy of the keys, and its notes of their use. No request waits for either."""

import asyncio
import math
import time
from contextlib import suppress
from datetime import UTC, datetime

from ...store.keys import TRUSTED_SECONDS, Holder, digest_of, has_passed, record_uses, unrevoked_keys
from ...store.site import Site
from ..errors import Unavailable
from .executors import PostgresExecutor

READ_SECONDS, WRITE_SECONDS = 0.5, 2
LOOK_SECONDS = 0.5  # between looks for uses to write
REWRITE_SECONDS = 5  # between writes for one key


class KeyRing:
    def __init__(self, site: Site) -> None:
        self._postgres = PostgresExecutor(site, 1)  # its own thread, which slow writes cannot take
        with site.engine.connect() as connection:  # a server that was never there is a mistake, not an outage
            self._keys = unrevoked_keys(connection)
        self._read_at, self._reading = -TRUSTED_SECONDS, None
        self.uses = KeyUses(site)

    async def holder_of(self, key: str) -> Holder | None:
        """Counts as a use. While Postgres is away, the keys that were valid stay so until they expire."""
        if time.monotonic() - self._read_at > TRUSTED_SECONDS:
            await self._refresh()
        digest = digest_of(key)
        stored = self._keys.get(digest)
        if stored is None or has_passed(stored.expires_at):
            return None
        self.uses.note(digest)
        return stored.holder

    def expiry_of(self, key: str) -> datetime | None:
        stored = self._keys.get(digest_of(key))
        return stored.expires_at if stored else None

    async def keep_fresh(self) -> None:
        """Reads the keys and writes their uses, until it is cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_reading())
            tasks.create_task(self.uses.keep_writing())

    async def _keep_reading(self) -> None:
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
            self._keys = await self._postgres.transact(unrevoked_keys, seconds=READ_SECONDS)
        self._read_at = started


class KeyUses:
    """When each key was last used, by its digest, until Postgres has it."""

    def __init__(self, site: Site) -> None:
        self._postgres = PostgresExecutor(site, 1, queue=1)  # the last write may have to wait for another
        self._unwritten, self._written_at = dict[bytes, datetime](), dict[bytes, float]()

    def note(self, digest: bytes) -> None:
        self._unwritten[digest] = datetime.now(UTC)

    async def keep_writing(self) -> None:
        """When it is cancelled, it writes what is left."""
        try:
            while True:
                await asyncio.sleep(LOOK_SECONDS)
                await self._write(
                    {digest: at for digest, at in self._unwritten.items() if self._is_due(digest)}
                )
        finally:
            await self._write(dict(self._unwritten))

    def _is_due(self, digest: bytes) -> bool:
        return time.monotonic() - self._written_at.get(digest, -math.inf) > REWRITE_SECONDS

    async def _write(self, used_at: dict[bytes, datetime]) -> None:
        if not used_at:
            return
        self._written_at |= dict.fromkeys(used_at, time.monotonic())
        with suppress(Unavailable):  # they stay, and are tried again
            await self._postgres.transact(record_uses, used_at, seconds=WRITE_SECONDS)
            self._unwritten = {
                digest: at for digest, at in self._unwritten.items() if at != used_at.get(digest)
            }
