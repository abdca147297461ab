"""The record of who was asked to answer what. A sync mirrors its open rows as ROUTED_TO."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from psycopg.errors import SerializationFailure
from sqlalchemy import Connection, TextClause, text
from sqlalchemy.exc import DBAPIError

from ..schema.graph import IS_AWAY_SQL
from .graph import Graph
from .pages import pages, read_rows
from .reasons import IS_STALE_IN_ROUTE
from .rules import IS_ANSWERED_SQL, IS_WORTH_ROUTING_SQL


class Scope(NamedTuple):
    """The routes of some doctors, and those of some questions."""

    doctors: Sequence[str] = ()
    questions: Sequence[str] = ()


ROUTE_ENDS = """JOIN mednet.questions AS q ON q.id = r.question_id
    JOIN mednet.doctors AS d ON d.id = r.doctor_id"""
# Of a route `r`. One that has just expired has no outcome until the next sync.
OUTCOME_SQL = "coalesce(r.outcome, CASE WHEN r.expires_at <= now() THEN 'expired' END)"
IS_OPEN_SQL = "(r.outcome IS NULL AND r.expires_at > now())"
_IN_SCOPE = "AND (r.doctor_id = ANY (:doctors) OR r.question_id = ANY (:questions))"
_HAS = """EXISTS (SELECT FROM mednet.events
    WHERE doctor_id = d.id AND question_id = q.id AND kind = '{}' AND occurred_at <= r.expires_at)"""
# A route that another writer holds is left to them.
CLOSE = f"""
    UPDATE mednet.routes SET outcome = ended.outcome, ended_at = least(now(), expires_at)
    FROM (
        SELECT r.id, CASE
            WHEN {_HAS.format("answer")} AND {IS_ANSWERED_SQL} THEN 'answered'
            WHEN {_HAS.format("dismiss")} THEN 'dismissed'
            WHEN r.expires_at <= now() AND NOT EXISTS (
                SELECT FROM mednet.events
                WHERE question_id = q.id AND kind = 'answer' AND occurred_at <= r.expires_at) THEN 'expired'
            WHEN {IS_ANSWERED_SQL} THEN 'answered_by_other'
            WHEN {IS_AWAY_SQL} THEN 'away'
            ELSE 'closed' END AS outcome
        FROM mednet.routes AS r {ROUTE_ENDS.replace("JOIN", "LEFT JOIN")}
        WHERE r.outcome IS NULL AND (r.expires_at > now() AND {IS_WORTH_ROUTING_SQL}) IS NOT TRUE {{}}
        FOR UPDATE OF r SKIP LOCKED
    ) AS ended WHERE routes.id = ended.id"""
# A changed question may be the one that another route's reason names, or that gives it its topic.
IN_REACH = text("""
    SELECT ARRAY(SELECT key FROM mednet.changes WHERE subject IN ('doctor', 'activity')
                 UNION SELECT doctor_id FROM mednet.changes JOIN mednet.events ON question_id = key
                       WHERE subject = 'question' AND kind = 'answer'),
           ARRAY(SELECT coalesce(other, key) FROM mednet.changes
                 WHERE subject IN ('question', 'activity', 'answer', 'route'))""")

REASONS = """
    SELECT id, doctor_id, question_id, reason, reason_id FROM mednet.routes AS r
    WHERE outcome IS NULL AND (reason_id IS NOT NULL OR reason = 'specialty') {}"""
UNTRUE = f"""
UNWIND $rows AS row
MATCH (d:Doctor {{id: row[1]}}) USING INDEX d:Doctor(id)
MATCH (q:Question {{id: row[2]}}) USING INDEX q:Question(id)
WITH row, d, q, {{reason: row[3], reason_id: row[4]}} AS r WHERE {IS_STALE_IN_ROUTE}
RETURN collect(row[0])"""
WITHDRAW_REASONS = text(
    "UPDATE mednet.routes SET reason = 'predicted', reason_id = NULL WHERE id = ANY (:ids)"
)


def routes_in_reach(connection: Connection) -> Scope:
    """Those on which the changes that wait for a sync can bear."""
    return Scope(*connection.execute(IN_REACH).one())


def close_routes(connection: Connection, scope: Scope | None = None) -> None:
    """Give an outcome to the routes that have ended."""
    _update(connection, *_within(scope, CLOSE))


def withdraw_route_reasons(connection: Connection, graph: Graph, scope: Scope | None = None) -> None:
    rows = [list(row) for row in connection.execute(*_within(scope, REASONS))]
    if ids := [id for page in pages(rows, 5_000) for id in read_rows(graph, UNTRUE, rows=page)]:
        _update(connection, WITHDRAW_REASONS, {"ids": ids})


def _update(connection: Connection, statement: TextClause, values: dict[str, Any]) -> None:
    """A sync sees the tables frozen, and cannot write a route that an app has changed since. It then writes
    beside its own transaction, and the next sync carries that to the graph.
    """
    try:
        with connection.begin_nested():
            connection.execute(statement, values)
    except DBAPIError as error:
        if not isinstance(error.orig, SerializationFailure):
            raise
        with connection.engine.connect().execution_options(isolation_level="READ COMMITTED") as present:
            # Postgres cannot see that the sync waits for this, so it would never find their deadlock.
            present.execute(text("SET LOCAL lock_timeout = '1s'"))
            present.execute(statement, values)
            present.commit()


def _within(scope: Scope | None, statement: str) -> tuple[TextClause, dict[str, Any]]:
    values = {"doctors": list(scope.doctors), "questions": list(scope.questions)} if scope else {}
    return text(statement.format(_IN_SCOPE if scope else "")), values
