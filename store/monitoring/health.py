"""What counts as unhealthy. Each problem is one line that names its remedy."""

from collections.abc import Iterator

from ..catalogue import JOBS, Job
from ..settings import Settings
from ..site import Site
from .status import JobStatus, Status, look


def assess(site: Site) -> Status:
    status, settings = look(site), site.settings
    checks = (_servers, _sync, _release, _jobs, _disk)
    status.problems = list(dict.fromkeys(line for check in checks for line in check(status, settings)))
    status.notes = list(_notes(status))
    return status


def failing_jobs(status: Status, settings: Settings) -> list[JobStatus]:
    watched = {job.name: job for job in JOBS if _is_watched(job, settings)}
    return [
        last
        for name, last in status.jobs.items()
        if name in watched and last.outcome in ("failed", "killed") and not _is_mended(watched[name], status)
    ]


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def _is_watched(job: Job, settings: Settings) -> bool:
    return job.watched == "always" or (job.watched == "if scheduled" and settings.schedules(job))


def _is_mended(job: Job, status: Status) -> bool:
    failed_at = status.jobs[job.name].started_at
    menders = [status.jobs[each.name] for each in (job, *job.mended_by) if each.name in status.jobs]
    return any(mender.done_at and failed_at and mender.done_at > failed_at for mender in menders)


def _servers(status: Status, settings: Settings) -> Iterator[str]:
    return (server.error for server in (status.postgres, status.neo4j) if server.error)


def _sync(status: Status, settings: Settings) -> Iterator[str]:
    if status.sync and status.sync.lag_seconds > settings.max_sync_lag_minutes * 60:
        lag = duration(status.sync.lag_seconds)
        yield f"The graph is {lag} behind Postgres; run `mednet sync`, and see that `mednet schedule` runs."


def _release(status: Status, settings: Settings) -> Iterator[str]:
    live = status.release
    if live is None:
        if status.postgres.up:
            yield "No lists are published; run `mednet refresh`."
        return
    if live.age_seconds > settings.max_release_age_hours * 3600:
        age = duration(live.age_seconds)
        yield f"Release {live.id} is {age} old; run `mednet refresh`, and see that `mednet schedule` runs."
    if status.graph and ((status.graph.release or 0) < live.id or not status.graph.recommendations):
        yield f"Neo4j does not hold the lists of release {live.id}; run `mednet refresh`."


def _jobs(status: Status, settings: Settings) -> Iterator[str]:
    for job in failing_jobs(status, settings):
        yield f"The last {job.job} did not succeed: {job.message or 'see its log.'}"


def _disk(status: Status, settings: Settings) -> Iterator[str]:
    if (megabytes := status.free_disk_bytes // 2**20) < settings.min_free_disk_mb:
        yield f"Only {megabytes} MB is free under {settings.home}; free some space."


def _notes(status: Status) -> Iterator[str]:
    """Worth knowing, while apps are served well."""
    live = status.release
    if live and live.outcome == "refused":
        yield f"The gate refused the newest model, so the one before it made the lists: {live.message}"
    if live and live.outcome == "forced":
        yield f"Release {live.id} was forced past the gate. {live.message or ''}".strip()
    if live and live.outcome == "rollback":
        yield f"Release {live.id} is a rollback, which holds until a refresh passes the gate."
