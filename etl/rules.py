"""The rules of `gnn.data.rules` as conditions in Cypher, on a doctor `d` and a question `q`, and in SQL."""

from ..gnn.data.relations import Task
from ..gnn.data.rules import DEACTIVATED, DONE, OPEN_STATUSES

IS_SERVED = f"toLower(coalesce(d.status, '')) <> '{DEACTIVATED}'"
IS_DEACTIVATED_SQL = f"lower(status) = '{DEACTIVATED}'"


def is_open(task: Task) -> str:
    return f"q.status IN {list(OPEN_STATUSES[task])}"


def done_types(task: Task) -> list[str]:
    """The relationships from a doctor to a question that keep it out of their list."""
    return [relation.name.upper() for relation in DONE[task]]


IS_WORTH_ROUTING = f"""
{is_open("answer")} AND NOT EXISTS {{ (q)<-[:ANSWERED]-() }}
AND d.routable AND {IS_SERVED} AND NOT EXISTS {{ (d)-[:{"|".join(done_types("answer"))}]->(q) }}"""
