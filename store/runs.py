"""The record of every job's run in the `runs` table."""

import json
import logging
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import psycopg
from sqlalchemy import func
from sqlalchemy.exc import DBAPIError

from ..schema.tables import runs
from .catalogue import Job
from .failures import explain
from .locks import RUN_SPACE
from .site import Site

log = logging.getLogger(__name__)

OPEN_RUN = """
    WITH run AS (INSERT INTO mednet.runs (job) VALUES (%s) RETURNING id)
    SELECT id, pg_advisory_lock(%s, id::int) FROM run
"""
PRUNE = "DELETE FROM mednet.runs WHERE job = %s AND outcome <> 'running' AND started_at < now() - %s"
CLOSE_KILLED = """
    UPDATE mednet.runs SET outcome = 'killed', finished_at = now(),
        message = concat('It was killed, or lost Postgres', ', in stage ' || (details ->> 'stage'), '.')
    WHERE outcome = 'running' AND id NOT IN (
        SELECT objid::bigint FROM pg_locks JOIN pg_database ON pg_database.oid = database
        WHERE locktype = 'advisory' AND classid = %s AND objsubid = 2 AND datname = current_database())
"""


@dataclass
class Run:
    site: Site
    id: int
    details: dict[str, Any] = field(default_factory=lambda: {"timings": {}, "peak_mb": {}})
    message: str | None = None

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Show the stage to whoever watches, and note its seconds and the peak memory up to its end."""
        self.details["stage"] = name
        self.save()
        log.debug("Stage %s", name)
        started, timings = time.monotonic(), self.details["timings"]
        try:
            yield
        finally:
            timings[name] = round(timings.get(name, 0) + time.monotonic() - started, 3)
            self.details["peak_mb"][name] = _peak_megabytes()

    def save(self, **columns: Any) -> None:
        row = runs.update().where(runs.c.id == self.id)
        with self.site.engine.begin() as connection:
            connection.execute(row.values(details=as_jsonb(self.details), message=self.message, **columns))


@contextmanager
def running(site: Site, job: Job) -> Iterator[Run]:
    """Take the job's locks and record its run: `running`, then `done`, `failed`, `stopped` or `killed`."""
    with site.locks.session(job.name) as connection:
        close_killed_runs(connection)
        connection.execute(PRUNE, [job.name, timedelta(days=site.settings.keep_runs_days)])
        [(run_id, _)] = connection.execute(OPEN_RUN, [job.name, RUN_SPACE]).fetchall()
        run = Run(site, run_id)
        try:
            with site.locks.holding(*job.locks):
                yield run
        except BaseException as error:
            _record_failure(run, error)
            raise
        else:
            run.save(outcome="done", finished_at=func.now())
        finally:
            with suppress(psycopg.OperationalError):  # a follower's session outlives its runs
                connection.execute("SELECT pg_advisory_unlock(%s, %s::int)", [RUN_SPACE, run_id])


def as_jsonb(details: dict[str, Any]) -> dict[str, Any]:
    """Dates and paths become text, and NaN, which jsonb refuses, becomes null."""
    return json.loads(json.dumps(details, default=str), parse_constant=lambda _: None)


def close_killed_runs(connection: psycopg.Connection) -> None:
    connection.execute(CLOSE_KILLED, [RUN_SPACE])


def _record_failure(run: Run, error: BaseException) -> None:
    stopped = isinstance(error, KeyboardInterrupt)
    if not stopped:
        run.message = explain(error) or run.message or f"{type(error).__name__}; see the job's log."
    with suppress(DBAPIError):  # Postgres itself may be the cause; the run then shows as killed
        run.save(outcome="stopped" if stopped else "failed", finished_at=func.now())


def _peak_megabytes() -> int:
    processes = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return max(resource.getrusage(who).ru_maxrss for who in processes) // 1024
