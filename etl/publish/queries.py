"""The Cypher of publishing. Lists are numbered, and cross as columns, as `entries.py` says."""

from ...gnn.data.relations import TASKS
from ...gnn.data.rules import OPEN_STATUSES
from ...schema import cypher
from ...schema.graph import LISTED_AT, RECOMMENDED, RELEASE
from ..reasons import IS_STALE_IN_LIST
from ..rules import IS_HIDDEN, IS_OUTSIDER, IS_SERVED, done_types, is_barred_to_all, is_closed
from .entries import NO_ID, TASK_NAMES


def stamp(node: str, *kept: str) -> str:
    """Lock and stamp a node, and go on with it and `kept` unless its stamp is later than `$as_of`."""
    listed_at = f"{node}.{LISTED_AT}"
    # Neo4j takes the lock before it reads a property, only if the new value depends on it directly.
    return (
        f"SET {listed_at} = CASE WHEN {listed_at} > $as_of THEN {listed_at} ELSE $as_of END "
        f"WITH {', '.join([node, *kept])} WHERE {listed_at} = $as_of"
    )


def _nodes(label: str, ids: str) -> str:
    """A list with the node of each id, or null. An index is searched once for a node, not for each edge."""
    match = f"MATCH (n:{label} {{id: id}}) USING INDEX n:{label}(id)"
    return f"[id IN {ids} | head(COLLECT {{ {match} RETURN n }})]"


_EACH_DOCTOR = """
UNWIND range(0, size($doctors) - 1) AS place
MATCH (d:Doctor {id: $doctors[place]}) USING INDEX d:Doctor(id)"""
_TASK_PLACES = "{" + ", ".join(f"{task}: {place}" for place, task in enumerate(TASK_NAMES)) + "}"

# In the order of the nodes, which is that of every other writer's locks.
CLAIM = f"{_EACH_DOCTOR} WITH place, d ORDER BY d {stamp('d', 'place')} RETURN collect(place)"

READ = f"""{_EACH_DOCTOR}
MATCH (d)-[stored:RECOMMENDED]->(q)
WITH place, q, properties(stored) AS r WHERE r.task IN {TASK_NAMES}
RETURN collect(place * {len(TASK_NAMES)} + {_TASK_PLACES}[r.task]), collect(coalesce(r.rank, 1)),
       collect(coalesce(q.id, '')), collect(coalesce(r.score, 0.0)), collect(coalesce(r.reason, '')),
       collect(coalesce(r.reason_id, '{NO_ID}'))"""

DELETE = f"""{_EACH_DOCTOR}
WITH d, $tasks[place] AS tasks
MATCH (d)-[r:RECOMMENDED]->() WHERE r.task IN tasks
DELETE r"""

_RECOMMENDATION = cypher.declared_values(
    RECOMMENDED,
    task=f"{TASK_NAMES}[$list[i] % {len(TASK_NAMES)}]",
    rank="$rank[i]",
    score="$score[i]",
    reason="CASE WHEN names_closed THEN 'predicted' ELSE $reason[i] END",
    reason_id=f"CASE WHEN NOT names_closed THEN nullIf($reason_id[i], '{NO_ID}') END",
)
# Here `$question` holds places in `$questions`. A question may have been closed since the lists were ranked.
CREATE = f"""
WITH [d IN {_nodes("Doctor", "$doctors")} | CASE WHEN {IS_SERVED} THEN d END] AS doctors,
     [q IN {_nodes("Question", "$questions")} | CASE WHEN NOT {is_barred_to_all()} THEN q END] AS questions,
     [q IN {_nodes("Question", "$named")} WHERE {is_closed()} | q.id] AS closed
UNWIND range(0, size($list) - 1) AS i
WITH i, doctors[$list[i] / {len(TASK_NAMES)}] AS d, questions[$question[i]] AS q,
     $reason_id[i] IN closed AS names_closed
WHERE d IS NOT NULL AND q IS NOT NULL AND NOT {IS_OUTSIDER}
CREATE (d)-[:RECOMMENDED {_RECOMMENDATION}]->(q)"""

# Of rows [doctor, task, question, list], the lists whose question feed.cypher would drop, or is anonymous:
# the graph does not know from whom those are kept.
RULES = {task: {"open": list(OPEN_STATUSES[task]), "done": done_types(task)} for task in TASKS}
INELIGIBLE = f"""
UNWIND $rows AS row
MATCH (d:Doctor {{id: row[0]}}) USING INDEX d:Doctor(id)
MATCH (q:Question {{id: row[2]}}) USING INDEX q:Question(id)
CALL (d, q) {{ MATCH (d)-[r:{"|".join(done_types("view"))}]->(q) RETURN collect(type(r)) AS done }}
WITH row, q, done, $rules[row[1]] AS rule
WHERE NOT q.status IN rule.open OR any(kind IN done WHERE kind IN rule.done) OR {IS_HIDDEN}
   OR q.is_anonymous
RETURN collect(DISTINCT row[-1])"""

# Of rows [doctor, task, question, reason, reason_id, list], the lists whose reason is not borne out.
UNTRUE = f"""
UNWIND $rows AS row
MATCH (d:Doctor {{id: row[0]}}) USING INDEX d:Doctor(id)
MATCH (q:Question {{id: row[2]}}) USING INDEX q:Question(id)
WITH row, d, q, {{reason: row[3], reason_id: nullIf(row[4], '{NO_ID}')}} AS r WHERE {IS_STALE_IN_LIST}
RETURN collect(DISTINCT row[-1])"""

RECORD_RELEASE = f"""
MERGE (r:Release {{id: $id}}) SET r += {cypher.declared_values(RELEASE, published_at="datetime()")}"""
