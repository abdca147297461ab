"""Keep the lists seconds old, until stopped: one follower publishes, and any others stand by.

Torch is loaded only once it is this one's turn, so that an update which starts beside it finds it in time.
"""

from __future__ import annotations

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import psycopg

from ...gnn.devices import release_memory, sparing_a_core
from ...store.catalogue import FOLLOW
from ...store.failures import explain, is_outage
from ...store.locks import FOLLOWER, try_lock
from ...store.releases import live_release_id
from ...store.runs import running
from ...store.site import Site
from ...store.snapshots import catch_up

if TYPE_CHECKING:
    from ...serving.publisher import Publisher

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
STOP_SECONDS = 10
WAIT_SECONDS = 1  # for a release, a server, or another follower's end

_stopping = threading.Event()


def follow(site: Site) -> None:
    live_release_id(site)  # a server that was never there is a mistake, not an outage
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _stop)
    try:
        _Following(site).forever()
    except (KeyboardInterrupt, Exception):
        if not _stopping.is_set():  # an interrupted driver may raise an error of its own while it unwinds
            raise
    finally:
        gc.unfreeze()  # or libraries report what is frozen as leaked
    log.info("Stopped")


def _stop(*_: object) -> None:
    """An interrupt inside a driver can be lost, or pass for an outage. Ending outright loses nothing."""
    _stopping.set()
    timer = threading.Timer(STOP_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt


class _Following:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._publisher: Publisher | None = None  # outlives an outage, since loading takes a while
        self._said = ""

    def forever(self) -> None:
        while True:
            with self._outlasting_outages(), self._site.locks.session(FOLLOW.name) as connection:
                self._stand_by(connection)
                with sparing_a_core():
                    self._publish()

    def _publish(self) -> None:
        while True:
            with self._outlasting_outages():
                while True:
                    self._step()
            self._site.locks.confirm()  # if only Neo4j was lost, it is still this one's turn

    @contextmanager
    def _outlasting_outages(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not is_outage(error):
                raise
            self._say(f"{explain(error)} Trying again until it is back.", logging.WARNING)
            self._site.close()  # a local server may come back on another port
            time.sleep(WAIT_SECONDS)

    def _stand_by(self, connection: psycopg.Connection) -> None:
        while other := try_lock(connection, FOLLOWER):
            self._unload()
            self._say(f"Standing by for {other}")
            time.sleep(WAIT_SECONDS)

    def _step(self) -> None:
        from ...serving.follower import Outdated

        try:
            if self._publisher:
                is_busy = self._publisher.round()
                self._say(f"Following with release {self._publisher.follower.release}")
                time.sleep(0 if is_busy else POLL_SECONDS)
            elif live_release_id(self._site):
                self._load()
            else:
                self._say("Waiting for a release; `mednet refresh` makes one")
                time.sleep(WAIT_SECONDS)
        except Outdated as reason:
            self._unload()
            self._say(f"Loading afresh, since {reason}")

    def _load(self) -> None:
        """A load and its first round are recorded as a run, which also mends an earlier failure."""
        from ...serving.follower import Outdated
        from ...serving.publisher import Publisher

        self._site.graph.state()  # an outage is no run
        with running(self._site, FOLLOW) as run, run.stage("load"):
            release_memory()
            self._publisher = Publisher(self._site, catch_up(self._site))
            release_memory()
            gc.freeze()  # or each full collection would walk the whole state, and hold up a round
            with suppress(Outdated):  # the next round finds that again
                self._publisher.round()

    def _unload(self) -> None:
        if self._publisher:
            self._publisher = None
            gc.unfreeze()
            release_memory()

    def _say(self, line: str, level: int = logging.INFO) -> None:
        if line != self._said:
            log.log(level, line)
        self._said = line
