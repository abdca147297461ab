"""The record of who was asked to answer what. A sync mirrors its open rows as ROUTED_TO.

Whoever writes it holds the graph lock, or a sync beside them would fail to.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from sqlalchemy import Connection, CursorResult, text

from ..gnn.data.lists import EXPERT_COLUMNS
from .graph import Graph
from .pages import pages, read_rows
from .reasons import IS_STALE_IN_ROUTE
from .rules import IS_ANSWERED_SQL, IS_WORTH_ROUTING_SQL

Scope = tuple[Sequence[str], Sequence[str]] | None  # the routes of some doctors and questions, or all

_ENDS = "JOIN mednet.questions AS q ON q.id = r.question_id JOIN mednet.doctors AS d ON d.id = r.doctor_id"
_IN_SCOPE = "AND (r.doctor_id = ANY (:doctors) OR r.question_id = ANY (:questions))"
_HAS = """EXISTS (SELECT FROM mednet.events
    WHERE doctor_id = d.id AND question_id = q.id AND kind = '{}' AND occurred_at <= r.expires_at)"""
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
            ELSE 'closed' END AS outcome
        FROM mednet.routes AS r {_ENDS.replace("JOIN", "LEFT JOIN")}
        WHERE r.outcome IS NULL AND (r.expires_at > now() AND {IS_WORTH_ROUTING_SQL}) IS NOT TRUE {{}}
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

_COLUMNS = (*EXPERT_COLUMNS, "by_knowledge", "release", "routed_at", "expires_at")
# An editor may have withdrawn a doctor while the routes were being planned.
ADD = text(f"""
    INSERT INTO mednet.routes ({", ".join(_COLUMNS)})
    SELECT {", ".join(f"r.{name}" for name in _COLUMNS)}
    FROM json_populate_recordset(NULL::mednet.routes, :rows) AS r {_ENDS}
    WHERE {IS_WORTH_ROUTING_SQL} AND NOT EXISTS (
        SELECT FROM mednet.routes WHERE question_id = q.id AND doctor_id = d.id AND outcome <> 'closed')
    ON CONFLICT DO NOTHING""")

HISTORY = text(f"""
    SELECT question_id, doctor_id, coalesce(rank, 0) AS rank, by_knowledge, outcome,
           extract(epoch FROM now() - ended_at)::float AS age
    FROM mednet.routes JOIN mednet.questions AS q ON q.id = question_id
    WHERE outcome IS NULL OR outcome <> 'closed' AND NOT {IS_ANSWERED_SQL}""")


def routes_in_reach(connection: Connection) -> Scope:
    """Those on which the changes that wait for a sync can bear."""
    doctors, questions = connection.execute(IN_REACH).one()
    return doctors, questions


def close_routes(connection: Connection, scope: Scope = None) -> int:
    """Give an outcome to the routes that have ended, and return their number."""
    return _run(connection, CLOSE, scope).rowcount


def withdraw_route_reasons(connection: Connection, graph: Graph, scope: Scope = None) -> None:
    rows = [list(row) for row in _run(connection, REASONS, scope)]
    if ids := [id for page in pages(rows, 5_000) for id in read_rows(graph, UNTRUE, rows=page)]:
        connection.execute(WITHDRAW_REASONS, {"ids": ids})


def route_history(connection: Connection) -> pd.DataFrame:
    """The open routes, and the earlier ones of unanswered questions with the seconds since they ended."""
    rows = connection.execute(HISTORY)
    types = {"rank": int, "by_knowledge": bool, "age": float}
    return pd.DataFrame(rows.all(), columns=list(rows.keys())).astype(types)


def answered_by_nobody(connection: Connection) -> list[str]:
    """The questions with an answer whose author is not known. The graph has no edge for it."""
    return list(connection.scalars(text("SELECT question_id FROM mednet.answers WHERE doctor_id IS NULL")))


def invited_experts(connection: Connection) -> list[str]:
    return list(connection.scalars(text("SELECT id FROM mednet.doctors WHERE is_expert")))


def record_routes(connection: Connection, rows: pd.DataFrame, **shared: Any) -> int:
    """`shared` is the release and both times. One that is open already, or would have ended, is left out."""
    as_json = (
        rows.loc[:, EXPERT_COLUMNS]
        .assign(by_knowledge=rows.get("by_knowledge", False), **shared)
        .to_json(None, orient="records", date_format="iso", date_unit="us")
    )
    return connection.execute(ADD, {"rows": as_json}).rowcount


def _run(connection: Connection, statement: str, scope: Scope) -> CursorResult:
    values = {"doctors": list(scope[0]), "questions": list(scope[1])} if scope else {}
    return connection.execute(text(statement.format(_IN_SCOPE if scope else "")), values)
