"""Keeps a follower running beside the timetable."""

import logging
import threading
import time

from ...store.catalogue import FOLLOW
from ...store.failures import explain
from ...store.settings import Settings
from ...store.site import Site
from .commands import Commands
from .record import record_outcome
from .timetable import FOLLOWING, back_off

log = logging.getLogger(__name__)

LONGEST_WAIT_SECONDS = 900
SETTLED_SECONDS = 900  # one that has lived so long was not failing in a row


class Keeper(threading.Thread):
    def __init__(self, settings: Settings, commands: Commands) -> None:
        super().__init__(daemon=True)
        self._settings, self._commands = settings, commands

    def run(self) -> None:
        failures, about = 0, {"job": FOLLOW.name}
        while True:
            started = time.monotonic()
            # A load mends the last failure sooner, but one that stands by never loads.
            settled = threading.Timer(SETTLED_SECONDS, self._record, [None])
            settled.start()
            failure = self._commands.run([FOLLOW.name]) or "It was stopped, and not by the scheduler."
            settled.cancel()
            if self._commands.stopped:
                return
            failures = 1 if time.monotonic() - started > SETTLED_SECONDS else failures + 1
            wait = min(back_off(self._settings.retry_seconds, failures), LONGEST_WAIT_SECONDS)
            self._record(failure)
            log.error("Failed (%d in a row); next try in %g s", failures, wait, extra=about)
            time.sleep(wait)

    def _record(self, failure: str | None) -> None:
        try:
            with Site(self._settings) as site, site.connect() as connection:
                record_outcome(connection, FOLLOWING, [FOLLOW.name], failure)
        except Exception as error:
            line = explain(error)
            log.error(
                line or "Unexpected error:", exc_info=None if line else error, extra={"job": FOLLOW.name}
            )
