"""The record of every job's run in the `runs` table."""

import json
import logging
import resource
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from operator import length_hint
from typing import Any

import psycopg
from sqlalchemy import Connection, func, text
from sqlalchemy.exc import DBAPIError

from ..gnn.data.progress import Item, Progress
from ..schema.tables import runs
from .actors import current_actor
from .catalogue import Job
from .failures import explain
from .locks import RUN_SPACE
from .site import Site

log = logging.getLogger(__name__)

STEP_SECONDS = 2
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
RECENT = text("""
    SELECT *, extract(epoch FROM coalesce(finished_at, now()) - started_at)::float AS seconds FROM mednet.runs
    WHERE id IN (SELECT max(id) FROM mednet.runs GROUP BY job
                 UNION (SELECT id FROM mednet.runs WHERE job NOT IN ('sync', 'update', 'import', 'follow')
                        ORDER BY id DESC LIMIT :limit))
    ORDER BY id DESC""")

OF_EDIT = text("SELECT * FROM mednet.runs WHERE details ->> 'edit' = :edit ORDER BY id LIMIT 1")


@dataclass
class Run:
    site: Site
    id: int
    details: dict[str, Any] = field(default_factory=lambda: {"timings": {}, "peak_mb": {}})
    message: str | None = None
    _step: dict[str, Any] | None = None
    _saved_at: float = 0

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Show the stage to whoever watches, and note its seconds and the peak memory up to its end."""
        self.details["stage"], self._step = name, None
        order = self.details.get("order", [])  # jsonb keeps none among the timings
        self.details["order"] = [*(earlier for earlier in order if earlier != name), name]
        self.save()
        log.debug("Stage %s", name)
        started, timings = time.monotonic(), self.details["timings"]
        try:
            yield
        finally:
            timings[name] = round(timings.get(name, 0) + time.monotonic() - started, 3)
            self.details["peak_mb"][name] = _peak_megabytes()

    def save(self, **columns: Any) -> None:
        row, self._saved_at = runs.update().where(runs.c.id == self.id), time.monotonic()
        details = self.details | ({"step": self._step} if self._step and not columns else {})
        with self.site.engine.begin() as connection:
            connection.execute(row.values(details=as_jsonb(details), message=self.message, **columns))

    def watching(self, progress: Progress) -> Progress:
        """One that also shows, to whoever watches the run, how far a long step has got."""

        def noted(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
            steps = total or length_hint(items)
            for done, item in enumerate(progress(items, label, total)):
                if time.monotonic() - self._saved_at > STEP_SECONDS:
                    self._step = {"label": label, "done": done, "total": steps}
                    with suppress(DBAPIError):  # the work itself will find out, if it matters
                        self.save()
                yield item

        return noted


@contextmanager
def running(site: Site, job: Job) -> Iterator[Run]:
    """Take the job's locks and record its run: `running`, then `done`, `failed`, `stopped` or `killed`."""
    with site.locks.session(job.name) as connection:
        close_killed_runs(connection)
        connection.execute(PRUNE, [job.name, timedelta(days=site.settings.keep_runs_days)])
        [(run_id, _)] = connection.execute(OPEN_RUN, [job.name, RUN_SPACE]).fetchall()
        run, progress = Run(site, run_id), site.progress
        if edit := current_actor().edit:
            run.details["edit"] = edit
            run.save()
        if job.shows_steps:
            site.progress = run.watching(progress)
        try:
            with site.locks.holding(*job.locks):
                yield run
        except BaseException as error:
            _record_failure(run, error)
            raise
        else:
            run.save(outcome="done", finished_at=func.now())
        finally:
            site.progress = progress
            with suppress(psycopg.OperationalError):  # a follower's session outlives its runs
                connection.execute("SELECT pg_advisory_unlock(%s, %s::int)", [RUN_SPACE, run_id])


def recent_runs(connection: Connection, limit: int) -> list[Any]:
    """Each job's last, and then the newest of those that do not run all day; the newest first."""
    connection.exec_driver_sql(CLOSE_KILLED, (RUN_SPACE,))
    return list(connection.execute(RECENT, {"limit": limit}))


def run_of_edit(connection: Connection, edit: int) -> Any:
    """The job that an action in the console started, if it has begun."""
    return connection.execute(OF_EDIT, {"edit": str(edit)}).first()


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
