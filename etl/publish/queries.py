"""The Cypher of publishing. An entry of a list is [rank, question, score, reason, reason_id]."""

from ...gnn.data.relations import TASKS
from ...gnn.data.rules import OPEN_STATUSES
from ...schema import cypher
from ...schema.graph import LISTED_AT, RECOMMENDED, RELEASE
from ..reasons import IS_STALE_IN_LIST
from ..rules import IS_SERVED, done_types


def stamp(node: str) -> str:
    """Lock and stamp a node, and go on with it unless its stamp is later than `$as_of`."""
    listed_at = f"{node}.{LISTED_AT}"
    # Neo4j takes the lock before it reads a property, only if the new value depends on it directly.
    return (
        f"SET {listed_at} = CASE WHEN {listed_at} > $as_of THEN {listed_at} ELSE $as_of END "
        f"WITH {node} WHERE {listed_at} = $as_of"
    )


# In the order of the nodes, which is that of every other writer's locks.
CLAIM = f"""
UNWIND $doctors AS id
MATCH (d:Doctor {{id: id}}) USING INDEX d:Doctor(id)
WITH d ORDER BY d {stamp("d")}
RETURN collect(d.id)"""

READ = """
UNWIND $doctors AS id
MATCH (d:Doctor {id: id}) USING INDEX d:Doctor(id)
MATCH (d)-[r:RECOMMENDED]->(q) WHERE r.task IS NOT NULL
RETURN collect([id, r.task, r.rank, q.id, r.score, r.reason, r.reason_id])"""

DELETE = """
UNWIND $doctors AS doctor
MATCH (d:Doctor {id: doctor.id}) USING INDEX d:Doctor(id)
WITH d, keys(doctor.lists) AS tasks
MATCH (d)-[r:RECOMMENDED]->() WHERE r.task IN tasks
DELETE r"""

_RECOMMENDATION = cypher.declared_values(
    RECOMMENDED,
    task="task",
    rank="entry[0]",
    score="entry[2]",
    reason="entry[3]",
    reason_id="entry[4]",
)
CREATE = f"""
UNWIND $doctors AS doctor
MATCH (d:Doctor {{id: doctor.id}}) USING INDEX d:Doctor(id) WHERE {IS_SERVED}
UNWIND keys(doctor.lists) AS task
UNWIND doctor.lists[task] AS entry
MATCH (q:Question {{id: entry[1]}}) USING INDEX q:Question(id)
CREATE (d)-[:RECOMMENDED {_RECOMMENDATION}]->(q)"""

# Of rows [doctor, task, question], the lists whose question feed.cypher would drop.
RULES = {task: {"open": list(OPEN_STATUSES[task]), "done": done_types(task)} for task in TASKS}
INELIGIBLE = f"""
UNWIND $rows AS row
MATCH (d:Doctor {{id: row[0]}}) USING INDEX d:Doctor(id)
MATCH (q:Question {{id: row[2]}}) USING INDEX q:Question(id)
CALL (d, q) {{ MATCH (d)-[r:{"|".join(done_types("view"))}]->(q) RETURN collect(type(r)) AS done }}
WITH row, q, done, $rules[row[1]] AS rule
WHERE NOT q.status IN rule.open OR any(kind IN done WHERE kind IN rule.done)
RETURN collect(DISTINCT row[..2])"""

# Of rows [doctor, task, question, reason, reason_id], the lists whose reason the graph does not bear out.
UNTRUE = f"""
UNWIND $rows AS row
MATCH (d:Doctor {{id: row[0]}}) USING INDEX d:Doctor(id)
MATCH (q:Question {{id: row[2]}}) USING INDEX q:Question(id)
WITH row, d, q, {{reason: row[3], reason_id: row[4]}} AS r WHERE {IS_STALE_IN_LIST}
RETURN collect(DISTINCT row[..2])"""

RECORD_RELEASE = f"""
MERGE (r:Release {{id: $id}}) SET r += {cypher.declared_values(RELEASE, published_at="datetime()")}"""
