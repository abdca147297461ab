"""A status in Prometheus's text format. deploy/alerts.yml is written against these names."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from .health import failing_jobs, is_followed
from .status import Status, WebhookStatus

# A name, its meaning, and one value or a value for each label. None means that it is not known.
Reading = tuple[str, str, float | Mapping[str, float | None] | None]
# The others have `command`, and not `job`, which Prometheus keeps for the name of the scrape.
LABELS = {"server_up": "server", "set_aside_rows": "table"}


def render_metrics(status: Status) -> bytes:
    registry = CollectorRegistry()
    for name, meaning, value in [*_site(status), *_release(status), *_jobs(status)]:
        if isinstance(value, Mapping):
            gauge = Gauge(f"mednet_{name}", meaning, [LABELS.get(name, "command")], registry=registry)
            for key, number in value.items():
                if number is not None:
                    gauge.labels(key).set(number)
        elif value is not None:
            Gauge(f"mednet_{name}", meaning, registry=registry).set(value)
    return generate_latest(registry)


def _site(status: Status) -> Iterator[Reading]:
    servers = {"postgres": status.postgres.up, "neo4j": status.neo4j.up}
    yield "healthy", "1 when `mednet status` finds no problem", status.healthy
    yield "server_up", "1 when the database answers", servers
    yield "disk_free_bytes", "Free space under MEDNET_HOME", status.free_disk_bytes
    yield "set_aside_rows", "Bad rows that imports have gone past", status.set_aside_rows
    if status.sync:
        yield "publishing_cut_off", "1 while publishing is cut off, and not finished", bool(status.cut_off)
        yield "sync_lag_seconds", "Age of the oldest change not in the graph", status.sync.lag_seconds
        yield "sync_waiting_changes", "Changes not in the graph", status.sync.waiting_changes
    if lists := status.lists:
        yield "list_lag_seconds", "Age of the oldest change that lists do not reflect", lists.lag_seconds
        yield "follower_publishing", "1 while a follower is publishing", bool(lists.follower)
        yield "followed", "1 when a follower is scheduled or publishing", is_followed(status)
    if status.postgres.up:
        webhook = status.webhook or WebhookStatus(waiting=0, lag_seconds=0, failure=None)
        yield "webhook_failing", "1 while the webhook's receiver fails", bool(webhook.failure)
        yield "webhook_waiting", "Notifications that have not been delivered", webhook.waiting
        yield "webhook_lag_seconds", "Age of the oldest of those", webhook.lag_seconds
    if status.graph:
        yield "recommendations", "RECOMMENDED relationships in the graph", status.graph.recommendations


def _release(status: Status) -> Iterator[Reading]:
    if live := status.release:
        yield "release", "Number of the live release", live.id
        yield "release_age_seconds", "Time since the live release was published", live.age_seconds
        yield "fallback_ratio", "Share of the live release's lists that are fallbacks", live.fallback_share
        yield (
            "model_damaged",
            "1 when the live model's files are missing or damaged",
            bool(status.model_damage),
        )
        yield "gate_refusals", "Refreshes in a row whose model the gate refused", live.refusals_in_a_row


def _jobs(status: Status) -> Iterator[Reading]:
    jobs, failing = status.jobs.values(), failing_jobs(status)
    names = sorted({*status.jobs, *status.scheduled})
    done_at = {job.job: job.done_at.timestamp() for job in jobs if job.done_at}
    yield "job_failing", "1 while the job's last run failed", {name: name in failing for name in names}
    yield "job_running", "1 while the job runs", {job.job: job.running is not None for job in jobs}
    yield "job_duration_seconds", "Length of the job's last run", {job.job: job.seconds for job in jobs}
    yield "job_last_success_timestamp_seconds", "When the job last succeeded", done_at
