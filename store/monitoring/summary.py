"""A status as a person reads it."""

from collections.abc import Iterator

from .health import duration
from .status import JobStatus, Status


def summary_lines(status: Status) -> Iterator[str]:
    yield from (f"{label:<10}{text}" for label, text in _facts(status))
    yield ""
    yield from (f"Note: {note}" for note in status.notes)
    yield from (f"Problem: {problem}" for problem in status.problems)
    yield "Healthy." if status.healthy else "Unhealthy."


def _facts(status: Status) -> Iterator[tuple[str, str]]:
    yield "Postgres", "up" if status.postgres.up else "not usable"
    yield "Neo4j", f"up, {status.graph.recommendations:,} recommendations" if status.graph else "not usable"
    yield "Disk", f"{status.free_disk_bytes / 2**30:.1f} GB free"
    yield (
        "Search",
        f"by words and meaning ({status.text_encoder})" if status.text_encoder else "by words alone",
    )
    if sync := status.sync:
        behind = f"{duration(sync.lag_seconds)}, {sync.waiting_changes:,} changes waiting"
        yield "Sync lag", behind if sync.waiting_changes else "none"
    if lists := status.lists:
        yield "List lag", duration(lists.lag_seconds) if lists.lag_seconds else "none"
        yield "Follower", lists.follower or "none"
    if webhook := status.webhook:
        yield "Webhook", f"{'failing' if webhook.failure else 'working'}, {webhook.waiting:,} waiting"
    if live := status.release:
        yield "Release", f"{live.id}, {live.model} ({live.outcome}), {duration(live.age_seconds)} old"
        if live.fallback_share is not None:
            yield "Fallback", f"{live.fallback_share:.1%} of lists"
    for number, job in enumerate(status.jobs.values()):
        yield "" if number else "Last runs", f"{job.job:<11}{'; '.join(_about(job))}"


def _about(job: JobStatus) -> Iterator[str]:
    if job.started_at and job.seconds is not None:
        length = "" if job.outcome == "killed" else f", {duration(job.seconds)}"
        yield f"{job.outcome:<8}{job.started_at:%Y-%m-%d %H:%M} UTC{length}"
    if job.running:
        yield f"running ({job.running})"
