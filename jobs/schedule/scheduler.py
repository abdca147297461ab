"""Runs each job when it is due, once after downtime, and again after a failure."""

import logging
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import psycopg
from apscheduler.schedulers.background import BackgroundScheduler

from ...store.catalogue import JOBS
from ...store.cron import next_time
from ...store.failures import explain
from ...store.locks import TURN_SPACE, try_lock
from ...store.settings import Settings
from ...store.site import Site
from .commands import Commands
from .keeper import Keeper
from .record import record_outcome, record_timetable
from .timetable import FOLLOWING, Cron, Entry, back_off, timetable

log = logging.getLogger(__name__)

MOST_WAITING_SECONDS = 300  # for an earlier job, so that an import which hangs does not stop the lists
POLL_SECONDS = 0.25


class Scheduler:
    """A job is looked at on start and at each of its times, and runs if `runs` shows that a run is owed.

    So a missed time is caught up once, and two schedulers do not repeat each other's work.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.timetable = timetable(settings)
        self._failures = Counter[str]()  # in a row
        self._is_recorded = False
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
        if self.settings.keeps_follower:
            Keeper(self.settings, self._commands).start()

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
            if not self._is_recorded:
                record_timetable(connection, self.timetable + [FOLLOWING] * self.settings.keeps_follower)
                self._is_recorded = True
            if other := try_lock(connection, (TURN_SPACE, JOBS.index(entry.job))):
                log.info("Left to %s", other, extra={"job": entry.name})
                return self.settings.retry_seconds
            if not self._failures[entry.name] and not entry.is_due(connection):
                log.debug("Not due", extra={"job": entry.name})
                return None
            site.graph.state()  # raises while Neo4j is away
            for earlier in self.timetable:
                if earlier.name in entry.job.after:
                    self._wait_for(earlier, connection)
            return self._run(entry, connection)

    def _wait_for(self, earlier: Entry, connection: psycopg.Connection) -> None:
        """Until the run that it owes has ended, well or not, under this scheduler or another."""
        last_end, deadline = earlier.last_end(connection), time.monotonic() + MOST_WAITING_SECONDS
        while earlier.is_due(connection) and earlier.last_end(connection) == last_end:
            if self._commands.stopped or time.monotonic() > deadline:
                return
            time.sleep(POLL_SECONDS)

    def _run(self, entry: Entry, connection: psycopg.Connection) -> float | None:
        started = time.monotonic()
        # Each command runs whatever came of the one before: a failed import must not hold up the sync.
        results = [self._run_command(entry, words, connection) for words in entry.commands]
        if all(results):
            self._failures[entry.name] = 0
            log.info("Done in %.1f s", time.monotonic() - started, extra={"job": entry.name})
        if all(results) or self._commands.stopped:
            return None
        self._failures[entry.name] += 1
        log.error("Failed (%d in a row)", self._failures[entry.name], extra={"job": entry.name})
        return back_off(self.settings.retry_seconds, self._failures[entry.name])

    def _run_command(self, entry: Entry, words: list[str], connection: psycopg.Connection) -> bool:
        failure = self._commands.run(words)
        if not self._commands.stopped:
            record_outcome(connection, entry, words, failure)
        return failure is None

    def _look_again(self, entry: Entry, seconds: float) -> None:
        now = datetime.now(UTC)
        when = min(now + timedelta(seconds=seconds), next_time(entry.cron, now))
        log.info("Next try at %s", f"{when:%Y-%m-%dT%H:%M:%SZ}", extra={"job": entry.name})
        # This look counts as running for an instant more, and the clock would skip one that came sooner.
        self._clock.modify_job(entry.name, next_run_time=max(when, now + timedelta(seconds=1)))
