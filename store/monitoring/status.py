"""One look at the servers, the sync, the live release and the jobs."""

import shutil
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Literal, LiteralString, TypeVar, cast

import psycopg
from psycopg.rows import class_row
from pydantic import BaseModel, computed_field

from ..failures import explain
from ..runs import close_killed_runs
from ..site import Site

Row = TypeVar("Row")

SYNC = """
    SELECT count(*) AS waiting_changes,
           coalesce(extract(epoch FROM now() - min(logged_at)), 0)::float AS lag_seconds,
           (SELECT max(synced_at) FROM mednet.sync_state) AS synced_at
    FROM mednet.changes
"""
# Not `Graph.read`, which would retry for half a minute before it said that Neo4j is away.
GRAPH = """
    RETURN COLLECT { MATCH (release:Release) RETURN max(release.id) }[0] AS release,
           COUNT { ()-[:RECOMMENDED]->() } AS recommendations
"""


class ServerStatus(BaseModel):
    up: bool = False
    error: str | None = None


class SyncStatus(BaseModel):
    waiting_changes: int
    lag_seconds: float
    synced_at: datetime | None


class GraphStatus(BaseModel):
    release: int | None
    recommendations: int


class ReleaseStatus(BaseModel):
    id: int
    model: str
    outcome: str
    message: str | None
    published_at: datetime
    age_seconds: float
    fallback_share: float | None
    refusals_in_a_row: int


class JobStatus(BaseModel):
    job: str
    outcome: str | None
    message: str | None
    started_at: datetime | None
    seconds: float | None
    done_at: datetime | None
    running: str | None


class Status(BaseModel):
    """What `status --json` prints. Parts that a lost server would have given are null."""

    version: Literal[1] = 1
    problems: list[str] = []
    notes: list[str] = []
    postgres: ServerStatus = ServerStatus()
    neo4j: ServerStatus = ServerStatus()
    sync: SyncStatus | None = None
    graph: GraphStatus | None = None
    release: ReleaseStatus | None = None
    jobs: dict[str, JobStatus] = {}
    free_disk_bytes: int

    @computed_field
    @property
    def healthy(self) -> bool:
        return not self.problems


def look(site: Site) -> Status:
    """The facts; `health.assess` adds what is wrong with them."""
    nearest = next(folder for folder in (site.home, *site.home.parents) if folder.exists())
    status = Status(free_disk_bytes=shutil.disk_usage(nearest).free)
    status.postgres = _ask(lambda: _read_postgres(site, status))
    status.neo4j = _ask(lambda: _read_neo4j(site, status))
    return status


def _ask(read: Callable[[], None]) -> ServerStatus:
    try:
        read()
    except Exception as error:
        if line := explain(error):
            return ServerStatus(error=line)
        raise
    return ServerStatus(up=True)


def _read_postgres(site: Site, status: Status) -> None:
    with site.connect() as connection:
        connection.execute("SET statement_timeout = '20s'")
        close_killed_runs(connection)
        [status.sync] = _rows(connection, SYNC, SyncStatus)
        status.release = next(iter(_rows(connection, _query("live_release"), ReleaseStatus)), None)
        status.jobs = {row.job: row for row in _rows(connection, _query("last_runs"), JobStatus)}


def _read_neo4j(site: Site, status: Status) -> None:
    with site.graph.driver.session(database=site.graph.database) as session:
        status.graph = GraphStatus(**session.run(GRAPH).single(strict=True).data())


def _rows(connection: psycopg.Connection, query: LiteralString, kind: type[Row]) -> list[Row]:
    return connection.cursor(row_factory=class_row(kind)).execute(query).fetchall()


def _query(name: str) -> LiteralString:
    return cast(LiteralString, Path(__file__).with_name(f"{name}.sql").read_text())
