"""Digests are made in a process that yields to feeds, and that lives only while a send is under way."""

import asyncio
import logging
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection

from ...etl.erase import erasures_version
from ...store.failures import Warnings
from ...store.releases import live_release_id
from ...store.settings import Settings
from ...store.site import Site
from ..errors import Unavailable
from ..mail.digest_text import Digests
from ..mail.digests import DigestMaker, Send
from .executors import Executor
from .processes import answer, exchange, helper_process

log = logging.getLogger(__name__)

PATIENT_SECONDS = 120  # the first call of a send waits for the model
IDLE_SECONDS, POLL_SECONDS = 300, 1
MOST_WAITING = 32
NICENESS = 10


class DigestClient:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._executor = settings, Executor("the maker of digests", 1, queue=MOST_WAITING)
        self._process, self._used_at = ExitStack(), 0.0
        self._pipe: Connection | None = None
        self._site = Site(settings)
        self._erasures: str | None = None  # their version when the process began

    async def digests(self, send: Send, doctor_ids: Sequence[str]) -> str:
        """`Digests` as JSON, which would take the server too long to write."""
        reply = await self._executor.run(partial(self._call, send, doctor_ids), PATIENT_SECONDS)
        if isinstance(reply, Unavailable):
            raise reply
        return reply

    async def run(self) -> None:
        """Until it is cancelled."""
        with self._site, self._process:
            while True:
                await asyncio.sleep(POLL_SECONDS)
                with suppress(Unavailable):
                    await self._executor.run(self._stop_if_spent, None)

    def _call(self, *call: object) -> str | Unavailable:
        if self._pipe is None:
            self._erasures = self._read_erasures()
            [self._pipe] = self._process.enter_context(helper_process(work, self._settings, pipes=1))
        try:
            return exchange(self._pipe, call)
        except Unavailable:
            self._stop()
            raise
        finally:
            self._used_at = time.monotonic()

    def _stop_if_spent(self) -> None:
        """It follows changes only when it is called, so it would keep an erased doctor in memory."""
        is_idle = time.monotonic() > self._used_at + IDLE_SECONDS
        if self._pipe and (is_idle or self._read_erasures() != self._erasures):
            self._stop()

    def _read_erasures(self) -> str | None:
        with self._site.engine.connect() as connection:
            return erasures_version(connection)

    def _stop(self) -> None:
        self._pipe = None
        self._process.close()


def work(settings: Settings, pipe: Connection) -> None:
    os.nice(NICENESS)
    site, warnings = Site(settings), Warnings(log)
    maker = DigestMaker(site)

    def handle(send: Send, doctor_ids: Sequence[str]) -> str | Unavailable:
        try:
            if live_release_id(site) is None:
                return Unavailable("there is no model yet; run `mednet refresh`")
            return Digests(items=maker.digests(send, doctor_ids)).model_dump_json()
        except Exception as error:
            warnings.warn("Cannot make digests", error)
            site.close()  # a local server may come back on another port
            return Unavailable("digests cannot be made; the server's log says why")

    answer(pipe, handle)
