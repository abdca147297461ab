"""Withdraw the reasons in stored lists and routes that a change has made untrue, whoever is rescored."""

from collections.abc import Iterable
from typing import Any

from ...schema.graph import DOCTOR
from ..graph import Graph
from ..pages import pages, read_rows
from ..reasons import IS_STALE_IN_LIST, IS_STALE_IN_ROUTE, WITHDRAW
from ..routes import ROUTES
from .tables import PAGE, Tables

_DOCTOR = "MATCH (d:Doctor {{id: {}}}) USING INDEX d:Doctor(id)"
_QUESTION = "MATCH (q:Question {{id: {}}}) USING INDEX q:Question(id)"
_WITHDRAW = f"MATCH (d)-[r:RECOMMENDED]->(q) WITH d, r, q WHERE {IS_STALE_IN_LIST} {WITHDRAW}"

OF_DOCTORS = f"UNWIND $keys AS key {_DOCTOR.format('key')} {_WITHDRAW}"
OF_QUESTIONS = f"UNWIND $keys AS key {_QUESTION.format('key')} {_WITHDRAW}"
OF_ROUTES = f"{ROUTES} WITH d, r, q WHERE {IS_STALE_IN_ROUTE} {WITHDRAW}"
READERS = f"""
UNWIND $keys AS key {_QUESTION.format("key")}
MATCH (d)-[:VIEWED|AUTHORED]->(q) RETURN collect(DISTINCT d.id)"""
# Most pairs are new events, which undo nothing. Only an answer can go and leave VIEWED in place.
LOSING_HISTORY = f"""
UNWIND $keys AS key {_DOCTOR.format("key[0]")}
WITH d, key WHERE NOT EXISTS {{ {_QUESTION.format("key[1]")} WHERE (d)-[:VIEWED]->(q) }}
    OR EXISTS {{ (d)-[:RECOMMENDED {{reason_id: key[1]}}]->() }}
RETURN collect(DISTINCT d.id)"""


def withdraw_stale_reasons(tables: Tables, graph: Graph, log: str | None) -> None:
    """Looks at every route, and at the lists that the logged changes can bear on; without a log, at all."""
    if _exist(graph, "ROUTED_TO"):
        graph.write(OF_ROUTES)
    if not _exist(graph, "RECOMMENDED"):
        return
    if log is None or tables.bulk_subjects(log):
        return _withdraw(graph, OF_DOCTORS, tables.all_keys(DOCTOR, "Reasons"))
    doctors = {id for keys in tables.changed_keys("doctor", "Reasons", log) for id in keys}
    questions = list(tables.changed_keys("question", "Reasons", log))
    for keys in questions:
        doctors.update(read_rows(graph, READERS, keys=keys))
    for keys in tables.changed_keys("activity", "Reasons", log):
        doctors.update(read_rows(graph, LOSING_HISTORY, keys=keys))
    _withdraw(graph, OF_QUESTIONS, questions)
    _withdraw(graph, OF_DOCTORS, pages(list(doctors), PAGE))


def _exist(graph: Graph, kind: str) -> bool:
    return graph.read(f"MATCH ()-[r:{kind}]->() RETURN count(r)")[0][0] > 0


def _withdraw(graph: Graph, query: str, key_pages: Iterable[Any]) -> None:
    for keys in key_pages:
        graph.write(query, keys=keys)
