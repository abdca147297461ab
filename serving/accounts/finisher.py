"""Finishes erasures in the background, whoever began them, for the graph and for this process's home."""

import logging
import time
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Literal, Self

from ...etl.erase import erasures_version, has_unfinished_erasures
from ...store.catalogue import ERASE
from ...store.errors import SiteError
from ...store.failures import Warnings, explain, is_outage
from ...store.runs import running
from ...store.settings import Settings
from ...store.site import Site
from ..errors import Unavailable
from ..online.processes import answer, exchange, helper_process
from .clearing import Cleared, clear_graph, clear_home, read_cleared, remedy_for_home

log = logging.getLogger(__name__)

POLL_SECONDS = 1
RETRY_SECONDS = 60  # after an attempt that failed, since each holds up the jobs

Part = Literal["graph", "home", "files"]  # the last are those of the home that only a person can deal with


class ErasureFinisher:
    """It works, in a thread, while it is entered."""

    def __init__(self, settings: Settings) -> None:
        self._site, self._warnings = Site(settings), Warnings(log)
        self._asking, self._stopped = SimpleQueue[Future[list[Part]]](), Event()
        self._helper = ExitStack()
        self._retry_at, self._version = 0.0, None
        self._cleared = Cleared()  # for a home that cannot keep its own note

    def finish(self) -> Future[list[Part]]:
        """Tries now, but waits for no long job. Gives what may still hold an erased doctor."""
        self._asking.put(future := Future[list[Part]]())
        return future

    def __enter__(self) -> Self:
        Thread(target=self._run, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        """What is cut off is done again by the next to start."""
        self._stopped.set()
        self._helper.close()

    def _run(self) -> None:
        with self._site:
            while not self._stopped.is_set():
                asking = self._wait()
                remaining = self._attempt(is_asked=bool(asking))
                for future in asking:
                    if future.set_running_or_notify_cancel():
                        future.set_result(remaining)

    def _wait(self) -> list[Future[list[Part]]]:
        asking = []
        with suppress(Empty):
            while True:
                asking.append(self._asking.get(block=not asking, timeout=POLL_SECONDS))
        return asking

    def _attempt(self, is_asked: bool) -> list[Part]:
        remaining: list[Part] = ["graph", "home"]
        try:
            remaining = self._remaining()
            if (is_asked or time.monotonic() > self._retry_at) and self._can_do(remaining, is_asked):
                self._clear(home=remaining != ["graph"])
                remaining = self._remaining()
            self._warnings.forget()
        except Exception as error:
            if not (is_outage(error) or self._stopped.is_set()):  # others report a server that is away
                self._warnings.warn("Cannot finish erasures", error)
            self._site.close()  # a local server may come back on another port
        return remaining

    def _remaining(self) -> list[Part]:
        with self._site.engine.connect() as connection:
            version, is_unfinished = erasures_version(connection), has_unfinished_erasures(connection)
        if version != self._version:  # a new erasure does not wait for an earlier failure
            self._retry_at, self._version = 0.0, version
        parts: list[Part] = ["graph"] if is_unfinished else []
        notes = [note for note in (read_cleared(self._site), self._cleared) if note.version == version]
        if version and not notes:
            parts.append("home")
        elif version and notes[0].paths_left:
            parts.append("files")
        return parts

    def _can_do(self, remaining: list[Part], is_asked: bool) -> bool:
        """A long job may hold the doctor in memory, and write them down before it ends."""
        for_home = "home" in remaining or ("files" in remaining and is_asked)
        if not (for_home or "graph" in remaining) or not self._site.locks.is_free("training", "lists"):
            return False
        if not for_home:
            replace(self._site.graph, retry_seconds=0).state()  # raises while Neo4j is away
        return not self._stopped.is_set()

    def _clear(self, home: bool) -> None:
        """In a process of its own: it reads whole snapshots, which would slow the feeds."""
        self._retry_at = time.monotonic() + RETRY_SECONDS
        with self._helper, suppress(Unavailable):
            [pipe] = self._helper.enter_context(helper_process(_work, self._site.settings, pipes=1))
            cleared, may_go_on = exchange(pipe, (home,))
            self._cleared = cleared or self._cleared
            self._retry_at = 0 if may_go_on else time.monotonic() + RETRY_SECONDS


def _work(settings: Settings, pipe: Connection) -> None:
    def handle(home: bool) -> tuple[Cleared | None, bool]:
        """With whether the next attempt need not wait."""
        cleared, graph_remedies = None, None
        try:
            with Site(settings) as site, running(site, ERASE):
                cleared = clear_home(site) if home else None
                with site.engine.connect() as connection:
                    is_unfinished = has_unfinished_erasures(connection)
                graph_remedies = clear_graph(site) if is_unfinished else []
                if remedies := [*remedy_for_home(site, cleared or Cleared()), *graph_remedies]:
                    raise SiteError(f"An erasure is unfinished: {'; '.join(remedies)}.")
        except Exception as error:
            line = explain(error)
            log.error(line or "Unexpected error:", exc_info=None if line else error)
        return cleared, graph_remedies == []

    answer(pipe, handle)
