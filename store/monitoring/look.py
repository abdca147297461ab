"""One look at the site, which ends in time whatever does not answer."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, LiteralString, TypeVar, cast

import psycopg
from psycopg.rows import class_row

from ...gnn.errors import GnnError
from ...gnn.lifecycle.folder import MODEL
from ...schema.tables import SITE_TABLES
from ..cut_off import cut_off
from ..encoders import encoder_name
from ..failures import explain
from ..locks import FOLLOWER, holder_of
from ..releases import REPLACE_MODEL, model_folder
from ..settings import Settings
from ..site import Site
from .status import (
    GraphStatus,
    JobStatus,
    ListsStatus,
    ReleaseStatus,
    ScheduledStatus,
    ServerStatus,
    Status,
    SyncStatus,
    WebhookStatus,
)

Row = TypeVar("Row")
Facts = Iterator[tuple[str, Any]]  # fields of a `Status`, as they come

DEADLINE_SECONDS = 5  # Prometheus gives a scrape 10, and then takes the scheduler itself for dead

SYNC = """
    SELECT count(*) AS waiting_changes,
           coalesce(extract(epoch FROM now() - min(logged_at)), 0)::float AS lag_seconds,
           (SELECT max(synced_at) FROM mednet.sync_state) AS synced_at
    FROM mednet.changes
"""
LIST_LAG = """
    SELECT coalesce(extract(epoch FROM now() - least(
        (SELECT min(logged_at) FROM mednet.changes),
        (SELECT min(logged_at) FROM mednet.update_queue
         WHERE position > (SELECT max(reflected) FROM mednet.sync_state)))), 0)::float
"""
# Not `Graph.read`, which would retry for half a minute before it said that Neo4j is away.
GRAPH = """
    RETURN COLLECT { MATCH (release:Release) RETURN max(release.id) }[0] AS release,
           COUNT { ()-[:RECOMMENDED]->() } AS recommendations
"""
# Whoever asks may lack the settings of the process that sends, so a recent attempt also shows that one does.
WEBHOOK = """
    SELECT waiting, lag_seconds, failure FROM (SELECT) AS one LEFT JOIN mednet.outbox ON true, LATERAL (
        SELECT count(*), coalesce(extract(epoch FROM now() - min(created_at)), 0)::float
        FROM mednet.notifications WHERE position IS NULL OR position > coalesce(delivered, 0)
    ) AS undelivered (waiting, lag_seconds)
    WHERE %s OR tried_at > now() - interval '5 minutes'
"""
ERASURE_LAG = """
    SELECT coalesce(extract(epoch FROM now() - min(erased_at)), 0)::float
    FROM mednet.unfinished_erasures JOIN mednet.erased_doctors USING (digest)
"""
IS_EMPTY = "SELECT NOT (EXISTS (TABLE mednet.doctors) AND EXISTS (TABLE mednet.questions))"
SET_ASIDE = "SELECT table_name, count(*) FROM mednet.set_aside_rows GROUP BY table_name"


def look(settings: Settings) -> Status:
    """The facts; `health.assess` adds what is wrong with them."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    askers = [_Asker("Postgres", _read_postgres, settings), _Asker("Neo4j", _read_neo4j, settings)]
    nearest = next(folder for folder in (settings.home, *settings.home.parents) if folder.exists())
    facts = {name: fact for asker in askers for name, fact in asker.facts_by(deadline).items()}
    return Status(
        text_encoder=encoder_name(settings), free_disk_bytes=shutil.disk_usage(nearest).free, **facts
    )


class _Asker(threading.Thread):
    """Has connections of its own, so that it can be left behind until their timeouts end it."""

    def __init__(self, server: str, read: Callable[[Site], Facts], settings: Settings) -> None:
        super().__init__(daemon=True)
        self._server, self._read, self._settings = server, read, settings
        silence = (
            f"{server} did not answer within {DEADLINE_SECONDS} s; see whether it is frozen or overloaded."
        )
        self._facts: dict[str, Any] = {server.lower(): ServerStatus(error=silence)}
        self._error: Exception | None = None
        self.start()

    def run(self) -> None:
        try:
            with Site(self._settings) as site:
                for name, fact in self._read(site):
                    self._facts[name] = fact
        except Exception as error:
            self._error = error

    def facts_by(self, deadline: float) -> dict[str, Any]:
        self.join(max(0, deadline - time.monotonic()))
        if self._error is None:
            return self._facts.copy()
        if line := explain(self._error):
            return {self._server.lower(): ServerStatus(error=line)}
        raise self._error


def _read_postgres(site: Site) -> Facts:
    with site.connect() as connection:
        connection.execute(f"SET statement_timeout = {2000 * DEADLINE_SECONDS}".encode())
        yield "cut_off", list(map(str, cut_off(connection)))  # which also closes the runs that were killed
        release = next(iter(_rows(connection, _query("live_release"), ReleaseStatus)), None)
        yield "release", release
        yield "is_empty", connection.execute(IS_EMPTY).fetchall()[0][0]
        yield "sync", _rows(connection, SYNC, SyncStatus)[0]
        [(lag,)] = connection.execute(LIST_LAG).fetchall()
        yield "lists", ListsStatus(lag_seconds=lag, follower=holder_of(connection, FOLLOWER))
        webhook = _rows(connection, WEBHOOK, WebhookStatus, bool(site.settings.webhook_url))
        yield "webhook", next(iter(webhook), None)
        yield "jobs", {row.job: row for row in _rows(connection, _query("last_runs"), JobStatus)}
        yield "scheduled", {row.job: row for row in _rows(connection, _query("timetable"), ScheduledStatus)}
        yield "erasure_lag_seconds", connection.execute(ERASURE_LAG).fetchall()[0][0]
        none = {table.name: 0 for table in SITE_TABLES}
        yield "set_aside_rows", none | dict(connection.execute(SET_ASIDE).fetchall())
    yield "postgres", ServerStatus(up=True)
    yield "model_damage", release and _damage(model_folder(site, release.model_folder))


def _read_neo4j(site: Site) -> Facts:
    with site.graph.driver.session(database=site.graph.database) as session:
        yield "graph", GraphStatus(**session.run(GRAPH).single(strict=True).data())
    yield "neo4j", ServerStatus(up=True)


def _damage(folder: Path) -> str | None:
    """A home with no models at all is that of someone who only looks on."""
    try:
        if folder.parent.exists():
            replace(MODEL, remedy=REPLACE_MODEL).manifest(folder)
    except (GnnError, OSError) as error:
        return explain(error) or str(error)
    return None


def _rows(connection: psycopg.Connection, query: LiteralString, kind: type[Row], *values: Any) -> list[Row]:
    return connection.cursor(row_factory=class_row(kind)).execute(query, values or None).fetchall()


def _query(name: str) -> LiteralString:
    return cast(LiteralString, Path(__file__).with_name(f"{name}.sql").read_text())
