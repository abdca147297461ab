"""Runs each job when it is due, once after downtime, and again after a failure."""

import logging
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler

from ..cron import next_time
from ..failures import explain
from ..locks import TURN_SPACE, lock_session, try_lock
from ..settings import Settings
from ..site import Site
from .commands import Commands
from .timetable import JOBS, Cron, Job, timetable

log = logging.getLogger(__name__)

MOST_DOUBLINGS = 10


class Scheduler:
    """A job is looked at on start and at each of its times, and runs if `runs` shows that a run is owed.

    So a missed time is caught up once, and two schedulers do not repeat each other's work.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.jobs = timetable(settings)
        self.failures = Counter({job.name: 0 for job in self.jobs})  # in a row
        self._commands = Commands()
        self._clock = BackgroundScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None, "max_instances": 1}
        )

    def __enter__(self) -> None:
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns whenever a job runs long
        now = datetime.now(UTC)
        for job in self.jobs:
            log.info("Scheduled at `%s` (UTC)", job.cron, extra={"job": job.name})
            self._clock.add_job(self._look_at, Cron(job.cron), [job], id=job.name, next_run_time=now)
        self._clock.start()

    def __exit__(self, *error: object) -> None:
        log.info("Stopping")
        self._clock.pause()
        self._commands.stop()
        self._clock.shutdown(wait=False)

    def _look_at(self, job: Job) -> None:
        try:
            wait = self._run_if_due(job)
        except Exception as error:
            # A lost server costs the job nothing: it runs as soon as the server is back.
            line = explain(error)
            log.error(line or "Unexpected error:", exc_info=None if line else error, extra={"job": job.name})
            wait = self.settings.retry_seconds
        if wait is not None and not self._commands.stopped:
            self._look_again(job, wait)

    def _run_if_due(self, job: Job) -> float | None:
        """The seconds after which to look again, or None if the timetable will do."""
        with Site(self.settings) as site, lock_session(site, "schedule") as held:
            if other := try_lock(held.connection, (TURN_SPACE, JOBS.index(job.name))):
                log.info("Left to %s", other, extra={"job": job.name})
                return self.settings.retry_seconds
            if not self.failures[job.name] and not job.is_due(held.connection):
                log.debug("Not due", extra={"job": job.name})
                return None
            site.graph.state()  # raises while Neo4j is away
            return self._run(job)

    def _run(self, job: Job) -> float | None:
        started = time.monotonic()
        # Each command runs whatever came of the one before: a failed import must not hold up the sync.
        results = [self._commands.run(job.name, words) for words in job.commands]
        if all(results):
            self.failures[job.name] = 0
            log.info("Done in %.1f s", time.monotonic() - started, extra={"job": job.name})
        if all(results) or self._commands.stopped:
            return None
        self.failures[job.name] += 1
        log.error("Failed (%d in a row)", self.failures[job.name], extra={"job": job.name})
        return back_off(self.settings.retry_seconds, self.failures[job.name])

    def _look_again(self, job: Job, seconds: float) -> None:
        now = datetime.now(UTC)
        when = min(now + timedelta(seconds=seconds), next_time(job.cron, now))
        log.info("Next try at %s", f"{when:%Y-%m-%dT%H:%M:%SZ}", extra={"job": job.name})
        # This look counts as running for an instant more, and the clock would skip one that came sooner.
        self._clock.modify_job(job.name, next_run_time=max(when, now + timedelta(seconds=1)))


def back_off(first_seconds: float, failures: int) -> float:
    return first_seconds * 2 ** min(failures - 1, MOST_DOUBLINGS)
