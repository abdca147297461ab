"""What runs when, and whether a run is owed."""

from dataclasses import dataclass
from datetime import UTC, datetime

import psycopg
from apscheduler.triggers.base import BaseTrigger

from ..cron import OFF, next_time
from ..settings import Settings

JOBS = ("sync", "update", "refresh", "check", "atlas")
# A site that has never run these needs them at once. The others count from the site's first run.
URGENT = ("sync", "refresh")

# As ages, so that it does not matter whether our clock and that of Postgres agree.
HISTORY = """
    SELECT (SELECT now() - max(started_at) FROM mednet.runs WHERE job = %s AND outcome = 'done'),
           (SELECT now() - started_at FROM mednet.runs ORDER BY id LIMIT 1),
           EXISTS (SELECT FROM mednet.releases WHERE published_at IS NOT NULL)
"""


@dataclass(frozen=True)
class Job:
    name: str
    cron: str
    commands: list[list[str]]

    def is_due(self, connection: psycopg.Connection) -> bool:
        """Whether its time has come since its last good run, whoever started that one."""
        [(since_done, since_first_run, published)] = connection.execute(HISTORY, [self.name]).fetchall()
        if self.name in ("update", "atlas") and not published:
            return False
        if since_done is None and self.name in URGENT:
            return True
        since, now = since_done or since_first_run, datetime.now(UTC)
        return since is not None and next_time(self.cron, now - since) <= now


def timetable(settings: Settings) -> list[Job]:
    commands = {name: [[name]] for name in JOBS}
    commands["check"] = [["check", "--sync"]]  # the site goes on writing, and its lag is no difference
    commands["atlas"] = [["atlas", str(settings.home / "reports/atlas.html"), "--write"]]
    if settings.schedule_import:
        commands["sync"].insert(0, ["import", str(settings.schedule_import)])
    jobs = [Job(name, getattr(settings, f"schedule_{name}"), commands[name]) for name in JOBS]
    return [job for job in jobs if job.cron != OFF]


class Cron(BaseTrigger):
    """APScheduler's own cron trigger numbers the weekdays from Monday, and wants both day fields to match."""

    def __init__(self, line: str) -> None:
        self.line = line

    def get_next_fire_time(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, previous_fire_time: datetime | None, now: datetime
    ) -> datetime:
        return next_time(self.line, previous_fire_time or now)
