"""Runs each job when it is due, once after downtime, and again after a failure."""

import logging
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler

from ...store.catalogue import JOBS
from ...store.cron import next_time
from ...store.failures import explain
from ...store.locks import TURN_SPACE, try_lock
from ...store.settings import Settings
from ...store.site import Site
from .commands import Commands
from .timetable import Cron, Entry, timetable

log = logging.getLogger(__name__)

MOST_DOUBLINGS = 10


class Scheduler:
    """A job is looked at on start and at each of its times, and runs if `runs` shows that a run is owed.

    So a missed time is caught up once, and two schedulers do not repeat each other's work.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.timetable = timetable(settings)
        self.failures = Counter({entry.name: 0 for entry in self.timetable})  # in a row
        self._commands = Commands()
        self._clock = BackgroundScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None, "max_instances": 1}
        )

    def __enter__(self) -> None:
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns whenever a job runs long
        now = datetime.now(UTC)
        for entry in self.timetable:
            log.info("Scheduled at `%s` (UTC)", entry.cron, extra={"job": entry.name})
            self._clock.add_job(self._look_at, Cron(entry.cron), [entry], id=entry.name, next_run_time=now)
        self._clock.start()

    def __exit__(self, *error: object) -> None:
        log.info("Stopping")
        self._clock.pause()
        self._commands.stop()
        self._clock.shutdown(wait=False)

    def _look_at(self, entry: Entry) -> None:
        try:
            wait = self._run_if_due(entry)
        except Exception as error:
            # A lost server costs the job nothing: it runs as soon as the server is back.
            line = explain(error)
            log.error(
                line or "Unexpected error:", exc_info=None if line else error, extra={"job": entry.name}
            )
            wait = self.settings.retry_seconds
        if wait is not None and not self._commands.stopped:
            self._look_again(entry, wait)

    def _run_if_due(self, entry: Entry) -> float | None:
        """The seconds after which to look again, or None if the timetable will do."""
        with Site(self.settings) as site, site.locks.session("schedule") as connection:
            if other := try_lock(connection, (TURN_SPACE, JOBS.index(entry.job))):
                log.info("Left to %s", other, extra={"job": entry.name})
                return self.settings.retry_seconds
            if not self.failures[entry.name] and not entry.is_due(connection):
                log.debug("Not due", extra={"job": entry.name})
                return None
            site.graph.state()  # raises while Neo4j is away
            return self._run(entry)

    def _run(self, entry: Entry) -> float | None:
        started = time.monotonic()
        # Each command runs whatever came of the one before: a failed import must not hold up the sync.
        results = [self._commands.run(entry.name, words) for words in entry.commands]
        if all(results):
            self.failures[entry.name] = 0
            log.info("Done in %.1f s", time.monotonic() - started, extra={"job": entry.name})
        if all(results) or self._commands.stopped:
            return None
        self.failures[entry.name] += 1
        log.error("Failed (%d in a row)", self.failures[entry.name], extra={"job": entry.name})
        return back_off(self.settings.retry_seconds, self.failures[entry.name])

    def _look_again(self, entry: Entry, seconds: float) -> None:
        now = datetime.now(UTC)
        when = min(now + timedelta(seconds=seconds), next_time(entry.cron, now))
        log.info("Next try at %s", f"{when:%Y-%m-%dT%H:%M:%SZ}", extra={"job": entry.name})
        # This look counts as running for an instant more, and the clock would skip one that came sooner.
        self._clock.modify_job(entry.name, next_run_time=max(when, now + timedelta(seconds=1)))


def back_off(first_seconds: float, failures: int) -> float:
    return first_seconds * 2 ** min(failures - 1, MOST_DOUBLINGS)
