"""Restrictions and mutes in the stored lists, whoever is rescored. An app's queries may predate them."""

from collections.abc import Collection
from typing import Any

from ...schema.graph import QUESTION, RESULT_LINKS
from ..communities import forget_closed
from ..graph import Graph
from ..rules import IS_HIDDEN, IS_KEPT_OUT, IS_RESTRICTED, IS_UNPINNED, is_closed, turns_sql
from .tables import Log, Tables

BATCH = 50_000  # relationships in a transaction

_DOCTORS = "UNWIND $doctors AS id MATCH (d:Doctor {id: id}) USING INDEX d:Doctor(id)"
_QUESTIONS = "UNWIND $questions AS id MATCH (q:Question {id: id}) USING INDEX q:Question(id)"

# A popular question is in most lists, so its edges are read only when something can be wrong with them.
AT_QUESTIONS = (
    f"{_QUESTIONS} WHERE {IS_RESTRICTED} MATCH (d)-[r:RECOMMENDED|SUGGESTS|RELATED]->(q) WHERE {IS_KEPT_OUT}",
    # These would tell a closed question's subject.
    f"{_QUESTIONS} WHERE {is_closed()} MATCH (q)-[r:RELATED]->()",
    f"{_QUESTIONS} MATCH (q)-[:ABOUT]->()<-[:MUTED]-(d) WITH DISTINCT d, q MATCH (d)-[r:RECOMMENDED]->(q)",
    f"{_QUESTIONS} MATCH (d)-[r:SUGGESTS]->(q) WHERE {IS_UNPINNED}",
    # Other pins that have ended can wait for `pins.py`. This one would show whose list lacks it.
    f"{_QUESTIONS} WHERE q.is_anonymous MATCH (d)-[r:RECOMMENDED]->(q) WHERE {IS_UNPINNED}",
)
AT_DOCTORS = f"{_DOCTORS} MATCH (d)-[r:RECOMMENDED]->(q) WHERE {IS_HIDDEN} OR {IS_UNPINNED}"
HAS_LISTS = f"RETURN {' + '.join(f'COUNT {{ ()-[:{link.type}]->() }}' for link in RESULT_LINKS)} > 0"

_SYNCED_AT = "(SELECT synced_at FROM mednet.sync_state)"
LOG_TURNS = f"INSERT INTO mednet.changes (subject, key) {turns_sql(_SYNCED_AT)}"


def steer_lists(tables: Tables, graph: Graph, log: Log | None, reworded: Collection[str] = ()) -> int:
    """Where the log points, or without one everywhere. Gives the number of edges deleted."""
    if log and not log.sizes.keys() & {"doctor", "question"}:
        return 0
    matches = AT_QUESTIONS if graph.read(HAS_LISTS)[0][0] else ()
    if log and not log.bulk & {"doctor", "question"}:
        doctors = tables.changed_keys(log, "doctor", "Mutes") if matches else []
        questions = tables.changed_keys(log, "question", "Blocks")
    else:  # every edge is reached from its question, also if only its doctor has changed
        doctors, questions, reworded = [], tables.all_keys(QUESTION, "Blocks"), ()
    deleted = sum(_delete(graph, AT_DOCTORS, doctors=keys) for keys in doctors)
    for keys in questions:
        if keys := [key for key in keys if key not in reworded]:
            deleted += sum(_delete(graph, match, questions=keys) for match in matches)
            deleted += forget_closed(graph, keys)
    return deleted


def _delete(graph: Graph, match: str, **parameters: Any) -> int:
    query, total = f"{match} WITH r LIMIT {BATCH} DELETE r RETURN count(*)", 0
    while (count := graph.write(query, **parameters)[0][0]) == BATCH:
        total += count
    return total + count
