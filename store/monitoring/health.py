"""What counts as unhealthy. Each problem is one line that names its remedy."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from ..catalogue import EXPERIMENT, FOLLOW, IMPORT, JOBS, REFRESH, RESUME, ROLLBACK, Job
from ..cron import next_time
from ..encoders import encoder_lack
from ..settings import Settings
from .look import look
from .status import Status

PUBLISHERS = {job.name for job in (REFRESH, ROLLBACK, EXPERIMENT, RESUME)}
ERASURE_SECONDS = 3 * 3600  # it may have to wait for a whole refresh

NO_DATA = "No lists are published; load the site with `mednet import PATH`, and then run `mednet refresh`."
NO_LISTS = "No lists are published; run `mednet refresh`."


def assess(settings: Settings) -> Status:
    status = look(settings)
    checks = (_servers, _sync, _lists, _webhook, _import, _release, _publishing, _erasure, _jobs, _disk)
    status.problems = list(dict.fromkeys(line for check in checks for line in check(status, settings)))
    status.notes = list(filter(None, [*_notes(status), encoder_lack(settings)]))
    return status


def failing_jobs(status: Status) -> dict[str, str]:
    """Why each fails. The scheduler also knows of runs that died before they could record anything."""
    failing = {}
    for job in JOBS:
        scheduled, last = status.scheduled.get(job.name), status.jobs.get(job.name)
        if scheduled and scheduled.failure and not _has_succeeded(job.mended_by, scheduled.tried_at, status):
            failing[job.name] = scheduled.failure
        has_failed = job.is_watched and last and last.outcome in ("failed", "killed")
        if last and has_failed and not _has_succeeded((job, *job.mended_by), last.started_at, status):
            failing[job.name] = last.message or "see its log."
    return dict(sorted(failing.items()))


def is_followed(status: Status) -> bool:
    """Whether the lists are meant to be seconds old. Otherwise their lag is the timetable's choice."""
    return FOLLOW.name in status.scheduled or bool(status.lists and status.lists.follower)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def _has_succeeded(jobs: tuple[Job, ...], since: datetime | None, status: Status) -> bool:
    runs = [status.jobs[job.name] for job in jobs if job.name in status.jobs]
    return any(run.done_at and since and run.done_at > since for run in runs)


def _servers(status: Status, settings: Settings) -> Iterator[str]:
    return (server.error for server in (status.postgres, status.neo4j) if server.error)


def _sync(status: Status, settings: Settings) -> Iterator[str]:
    if status.sync and status.sync.lag_seconds > settings.max_sync_lag_minutes * 60:
        lag = duration(status.sync.lag_seconds)
        yield f"The graph is {lag} behind Postgres; run `mednet sync`, and see that `mednet schedule` runs."


def _lists(status: Status, settings: Settings) -> Iterator[str]:
    lists = status.lists if status.release and is_followed(status) else None
    if lists and lists.lag_seconds > settings.max_list_lag_minutes * 60:
        remedy = (
            "the follower's log says what it waits for"
            if lists.follower
            else "see that `mednet schedule` runs"
        )
        yield f"The lists are {duration(lists.lag_seconds)} behind Postgres; {remedy}."


def _webhook(status: Status, settings: Settings) -> Iterator[str]:
    if not (webhook := status.webhook):
        return
    waiting = f"notifications have waited for {duration(webhook.lag_seconds)}"
    if webhook.failure:
        cause = f"The webhook's receiver fails ({webhook.failure})"
        yield f"{cause}, so {waiting}; mend it, or MEDNET_WEBHOOK_URL."
    elif webhook.lag_seconds > settings.max_sync_lag_minutes * 60:
        yield f"The webhook is behind: {waiting}; see that `mednet serve` or `mednet schedule` runs."


def _import(status: Status, settings: Settings) -> Iterator[str]:
    """What has not been imported is in no log, so the sync's lag does not show it."""
    if scheduled := status.scheduled.get(IMPORT.name):
        now = datetime.now(UTC)
        due = next_time(scheduled.cron, now - timedelta(seconds=scheduled.idle_seconds))
        if now - due > timedelta(minutes=settings.max_sync_lag_minutes):
            yield (
                f"No scheduled import has ended for {duration(scheduled.idle_seconds)}; "
                "see that `mednet schedule` runs, and that the mapping's database answers."
            )


def _release(status: Status, settings: Settings) -> Iterator[str]:
    live = status.release
    if live is None:
        if status.postgres.up:
            yield NO_DATA if status.is_empty else NO_LISTS
        return
    if live.age_seconds > settings.max_release_age_hours * 3600:
        age = duration(live.age_seconds)
        yield f"Release {live.id} is {age} old; run `mednet refresh`, and see that `mednet schedule` runs."
    if status.model_damage:
        yield f"The model of release {live.id} cannot be used: {status.model_damage}"
    if status.graph and ((status.graph.release or 0) < live.id or not status.graph.recommendations):
        yield f"Neo4j does not hold the lists of release {live.id}; run `mednet refresh`."


def _publishing(status: Status, settings: Settings) -> Iterator[str]:
    live, in_graph = status.release, status.graph and status.graph.release
    is_publishing = any(job.running for name, job in status.jobs.items() if name in PUBLISHERS)
    if status.cut_off:
        yield (
            f"{status.cut_off[0]} was cut off, so some lists may be another model's; "
            "the scheduler finishes it, or run `mednet resume`."
        )
    elif live and in_graph and in_graph > live.id and not is_publishing:
        yield f"Neo4j holds release {in_graph}, which Postgres has lost in a restore; run `mednet refresh`."


def _erasure(status: Status, settings: Settings) -> Iterator[str]:
    if status.erasure_lag_seconds > ERASURE_SECONDS:
        lag = duration(status.erasure_lag_seconds)
        yield f"An erasure has not reached the graph for {lag}; the log of `mednet schedule` says why."


def _jobs(status: Status, settings: Settings) -> Iterator[str]:
    for job, cause in failing_jobs(status).items():
        yield f"The last {job} did not succeed: {cause}"


def _disk(status: Status, settings: Settings) -> Iterator[str]:
    if (megabytes := status.free_disk_bytes // 2**20) < settings.min_free_disk_mb:
        yield f"Only {megabytes} MB is free under {settings.home}; free some space."


def _notes(status: Status) -> Iterator[str]:
    """Worth knowing, while apps are served well."""
    if counts := [f"{rows:,} of {table}" for table, rows in status.set_aside_rows.items() if rows]:
        yield f"Imports have set rows aside: {', '.join(counts)}. The table mednet.set_aside_rows says why."
    live = status.release
    if live and live.outcome == "refused":
        yield f"The gate refused the newest model, so the one before it made the lists: {live.message}"
    if live and live.outcome == "forced":
        yield f"Release {live.id} was forced past the gate. {live.message or ''}".strip()
    if live and live.outcome == "rollback":
        yield f"Release {live.id} is a rollback, which holds until a refresh passes the gate: {live.message}."
    if live and live.ended_experiment:
        yield f"{live.ended_experiment}."
