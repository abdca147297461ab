"""Blocks, mutes and pins in the stored lists, whoever is rescored. An app's queries may predate them."""

from collections.abc import Collection
from typing import Any

from ...gnn.data.rules import PINNED
from ...schema import cypher
from ...schema.graph import DOCTOR, QUESTION, RECOMMENDED
from ..graph import Graph
from ..pages import read_rows
from ..rules import IS_BLOCKED, IS_HIDDEN, IS_PINNED, IS_SERVED, done_types, is_open
from .tables import Log, Tables

BATCH = 50_000  # relationships in a transaction

_DOCTORS = "UNWIND $doctors AS id MATCH (d:Doctor {id: id}) USING INDEX d:Doctor(id)"
_QUESTIONS = "UNWIND $questions AS id MATCH (q:Question {id: id}) USING INDEX q:Question(id)"
_IS_UNPINNED = f"r.reason = '{PINNED}' AND NOT {IS_PINNED}"

# A popular question is in most lists, so its edges are read only when something can be wrong with them.
AT_QUESTIONS = (
    f"{_QUESTIONS} WHERE q.blocked_for IS NOT NULL "
    f"MATCH (d)-[r:RECOMMENDED|SUGGESTS|RELATED]->(q) WHERE {IS_BLOCKED}",
    f"{_QUESTIONS} MATCH (q)-[:ABOUT]->()<-[:MUTED]-(d) WITH DISTINCT d, q MATCH (d)-[r:RECOMMENDED]->(q)",
    f"{_QUESTIONS} MATCH (d)-[r:RECOMMENDED|SUGGESTS]->(q) WHERE {_IS_UNPINNED}",
)
AT_DOCTORS = f"{_DOCTORS} MATCH (d)-[r:RECOMMENDED]->(q) WHERE {IS_HIDDEN} OR {_IS_UNPINNED}"

_PIN = cypher.declared_values(
    RECOMMENDED,
    task="'view'",
    rank="place",
    score="coalesce(own.score, 0.0)",
    release="entries[0].release",
    reason=f"'{PINNED}'",
    reason_id="null",
)
PIN = f"""
MATCH (q:Question {{id: $question}}) WHERE {is_open("view")}
{_DOCTORS}
WHERE {IS_PINNED} AND {IS_SERVED} AND NOT {IS_HIDDEN}
  AND NOT EXISTS {{ (d)-[:{"|".join(done_types("view"))}]->(q) }}
CALL (d) {{ MATCH (d)-[r:RECOMMENDED {{task: 'view'}}]->() RETURN collect(r) AS entries }}
WITH d, q, entries, head([r IN entries WHERE endNode(r) = q]) AS own
WHERE size(entries) > 0 AND coalesce(own.reason, '') <> '{PINNED}'
WITH d, q, entries, own, 1 + reduce(last = 0, r IN entries | CASE
    WHEN r.reason = '{PINNED}' AND endNode(r).created_at > q.created_at AND r.rank > last THEN r.rank
    ELSE last END) AS place
FOREACH (r IN [r IN entries WHERE r.rank >= place AND (own IS NULL OR r.rank < own.rank)] |
    SET r.rank = r.rank + 1)
CREATE (d)-[:RECOMMENDED {_PIN}]->(q)
DELETE own"""
STILL_PINNED = f"{_QUESTIONS} WHERE q.pinned_for IS NOT NULL RETURN collect(q.id)"
PINS = "SELECT DISTINCT question_id FROM mednet.placements WHERE action = 'pin'"
HAS_LISTS = "RETURN COUNT { ()-[:RECOMMENDED]->() } + COUNT { ()-[:RELATED]->() } > 0"

# The clock starts and ends placements, and no trigger sees that.
LOG_TURNS = """
    INSERT INTO mednet.changes (subject, key)
    SELECT DISTINCT 'question', question_id FROM mednet.placements, mednet.sync_state
    WHERE starts_at > synced_at AND starts_at <= now() OR ends_at > synced_at AND ends_at <= now()"""


def steer_lists(tables: Tables, graph: Graph, log: Log | None, reworded: Collection[str] = ()) -> int:
    """Where the log points, or without one everywhere. Gives the number of edges deleted."""
    if (log and not log.sizes.keys() & {"doctor", "question"}) or not graph.read(HAS_LISTS)[0][0]:
        return 0
    pins = list(tables.connection.exec_driver_sql(PINS).scalars())
    pins = read_rows(graph, STILL_PINNED, questions=pins) if pins else []
    if log and not log.bulk & {"doctor", "question"}:
        doctors = list(tables.changed_keys(log, "doctor", "Mutes"))
        questions = tables.changed_keys(log, "question", "Blocks")
    else:  # every edge is reached from its question
        doctors, questions = [], tables.all_keys(QUESTION, "Blocks")
    deleted = sum(_delete(graph, AT_DOCTORS, doctors=keys) for keys in doctors)
    changed = set[str]()
    for keys in questions:
        if keys := [key for key in keys if key not in reworded]:
            deleted += sum(_delete(graph, match, questions=keys) for match in AT_QUESTIONS)
            changed.update(keys)
    for question in pins:
        for keys in tables.all_keys(DOCTOR, "Pins") if question in changed else doctors:
            graph.write(PIN, question=question, doctors=keys)
    return deleted


def _delete(graph: Graph, match: str, **parameters: Any) -> int:
    query, total = f"{match} WITH r LIMIT {BATCH} DELETE r RETURN count(*)", 0
    while (count := graph.write(query, **parameters)[0][0]) == BATCH:
        total += count
    return total + count
