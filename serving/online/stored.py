"""Answers that need no model: the stored edges, and the open routes."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, text

from ...etl.graph import Graph
from ...etl.rules import (
    ANSWERED_AT_SQL,
    IS_HIDDEN,
    IS_SERVED,
    IS_WORTH_ROUTING_SQL,
    done_types,
    is_closed,
    is_public,
)
from ...schema.queries import query as shipped_query
from ..errors import NotFound
from ..wording import REQUEST_SENTENCES, ROUTE_SUBJECTS, SENTENCES, route_reason, sentence
from .pages import Cursor, FeedQuery, Item, RankedExpert, RankedFeed, SimilarQuestion

# The list that the shipped query prefers, and then the other, so that there is more than one page.
_CHOICE = "ORDER BY is_preferred DESC\nLIMIT 1\nUNWIND eligible AS r\n"
FEED = (
    shipped_query("fresh_feed").partition(_CHOICE)[0]
    + f"""
UNWIND eligible AS r
WITH is_preferred, r, r.question AS q
WHERE size($topics) = 0 OR EXISTS {{ (q)-[:ABOUT]->(topic) WHERE topic.name IN $topics }}
OPTIONAL MATCH (named:Question {{id: r.reason_id}})
OPTIONAL MATCH (paper:Publication {{id: r.reason_id}})
WITH q, r, CASE WHEN NOT {is_public("named")} THEN '…' ELSE named.title END AS named, paper
ORDER BY is_preferred DESC, r.rank
WITH collect([q.id, q.title, r.score, r.reason, r.reason_id, r.release, named, paper.title]) AS rows
RETURN rows, EXISTS {{ (:Doctor {{id: $doctor}}) }}"""
)
SOMEONE = "MATCH (d:Doctor) WHERE d.listed_at IS NOT NULL RETURN d.id LIMIT 1"
RELATED = f"""
MATCH (own:Question {{id: $question}})-[r:RELATED]->(q:Question)
WHERE {is_public()} AND NOT {is_closed("own")}
OPTIONAL MATCH (d:Doctor {{id: $doctor}})
WITH d, r, q WHERE {IS_SERVED} AND NOT {IS_HIDDEN} AND ($doctor IS NULL OR NOT q.is_anonymous)
  AND NOT EXISTS {{ (d)-[:{"|".join(done_types("view"))}]->(q) }}
RETURN q.id, r.rank, r.score, q.title ORDER BY r.rank"""

REQUESTS = text(f"""
    SELECT q.id, q.title, r.score, r.reason, r.reason_id, r.routed_at, r.expires_at, r.referred_from,
           {ROUTE_SUBJECTS}
    FROM mednet.routes AS r
    JOIN mednet.questions AS q ON q.id = r.question_id JOIN mednet.doctors AS d ON d.id = r.doctor_id
    WHERE d.id = :doctor AND r.outcome IS NULL AND r.expires_at > now() AND {IS_WORTH_ROUTING_SQL}
    ORDER BY r.expires_at, r.score DESC""")
PROFILES = text("SELECT id, name, specialty FROM mednet.doctors WHERE id = ANY (:ids)")
MATCHING = text(f"""
    SELECT id FROM mednet.questions AS q, LATERAL {ANSWERED_AT_SQL} AS last (answered_at)
    WHERE id = ANY (:ids) AND (CAST(:answered AS boolean) = (answered_at IS NULL)) IS NOT TRUE
      AND (greatest(created_at, answered_at) <= CAST(:since AS timestamptz)) IS NOT TRUE""")


def stored_feed(graph: Graph, query: FeedQuery) -> RankedFeed:
    """All that is stored and was not shown, since some of it may still be struck out."""
    [(rows, is_known)] = graph.read(FEED, doctor=query.doctor_id, task=query.task, topics=list(query.topics))
    first = {}
    for row in rows:
        if row[0] not in query.shown:
            first.setdefault(row[0], row)
    rows = list(first.values())
    items = [Item._make([*row[:5], sentence(SENTENCES, *row[3:5], *row[6:]), None]) for row in rows]
    return RankedFeed("published" if is_known else "default", items, rows[0][5] if rows else None)


def warm_up(graph: Graph) -> None:
    """Neo4j is slow at a query that it has not run since it started, and feeds need this one all at once."""
    for (doctor_id,) in graph.read(SOMEONE):
        stored_feed(graph, FeedQuery(doctor_id, "view", 1, Cursor(), ()))


def stored_related(graph: Graph, question_id: str, doctor_id: str | None) -> list[SimilarQuestion]:
    """For a doctor, without anonymous questions: the graph cannot tell which are their own."""
    if not graph.read("MATCH (q:Question {id: $id}) RETURN 1", id=question_id):
        raise NotFound("id", "there is no such question, or no sync has carried it to the graph yet")
    return [SimilarQuestion(*row) for row in graph.read(RELATED, question=question_id, doctor=doctor_id)]


def open_requests(connection: Connection, doctor_id: str) -> list[dict[str, Any]]:
    return [
        {**row._mapping, **route_reason(REQUEST_SENTENCES, row)}
        for row in connection.execute(REQUESTS, {"doctor": doctor_id})
    ]


def with_profiles(connection: Connection, experts: list[RankedExpert]) -> list[RankedExpert]:
    rows = connection.execute(PROFILES, {"ids": [expert.id for expert in experts]})
    profiles = {id: {"name": name, "specialty": specialty} for id, name, specialty in rows}
    return [expert._replace(**profiles.get(expert.id, {})) for expert in experts]


def matching_ids(
    connection: Connection, ids: Sequence[str], answered: bool | None, since: datetime | None
) -> set[str]:
    """As `AnswerTimes.matching`, for when no model is loaded."""
    return set(connection.scalars(MATCHING, {"ids": list(ids), "answered": answered, "since": since}))
