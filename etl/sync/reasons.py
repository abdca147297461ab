"""Withdraw the reasons in stored lists that a change has made untrue, whoever is rescored."""

from collections.abc import Collection, Iterable
from typing import Any

from ...schema.graph import DOCTOR, QUESTION, Link, columns
from ..graph import Graph
from ..pages import pages
from ..reasons import IS_STALE_IN_LIST
from .differences import Differences
from .tables import PAGE, Log, Tables

_DOCTOR = "MATCH (d:Doctor {{id: {}}}) USING INDEX d:Doctor(id)"
_QUESTION = "MATCH (q:Question {{id: {}}}) USING INDEX q:Question(id)"
_WITHDRAW = f"""
MATCH (d)-[r:RECOMMENDED]->(q) WITH d, r, q WHERE {IS_STALE_IN_LIST}
SET r.reason = 'predicted', r.reason_id = null"""

OF_DOCTORS = f"UNWIND $keys AS key {_DOCTOR.format('key')} {_WITHDRAW}"
OF_QUESTIONS = f"UNWIND $keys AS key {_QUESTION.format('key')} {_WITHDRAW}"
HAS_LISTS = "RETURN COUNT { ()-[:RECOMMENDED]->() } > 0"
READERS = f"""
UNWIND $keys AS key {_QUESTION.format("key")}
MATCH (d)-[:VIEWED|AUTHORED]->(q) RETURN collect(DISTINCT d.id)"""
# Most pairs are new events, which undo nothing. Only an answer can go and leave VIEWED in place.
LOSING_HISTORY = f"""
UNWIND $keys AS key {_DOCTOR.format("key[0]")}
WITH d, key WHERE NOT EXISTS {{ {_QUESTION.format("key[1]")} WHERE (d)-[:VIEWED]->(q) }}
    OR EXISTS {{ (d)-[:RECOMMENDED {{reason_id: key[1]}}]->() }}
RETURN collect(DISTINCT d.id)"""

WORDING = ("title", "open_title", "body", "keywords")
LOGGED_ONCE = """
    SELECT key FROM mednet.changes WHERE subject = 'question' AND key = ANY (%s)
    GROUP BY key HAVING count(*) = 1"""


class Rewordings:
    """The questions of which a sync finds that only the words changed. No reason of their readers' rests on
    those, and a popular question has too many readers to look at for nothing.
    """

    def __init__(self) -> None:
        self._keys = set[str]()

    def note(self, found: Differences) -> None:
        part = found.part
        if part is QUESTION:
            for new, old in found.changed:
                if all(a == b or name in WORDING for name, a, b in zip(columns(part), new, old, strict=True)):
                    self._keys.add(new[0])
        elif isinstance(part, Link) and part.subject == QUESTION.subject:
            self._keys -= {row[part.identity.index(part.anchor)] for row in found.extra}

    def certain(self, tables: Tables) -> set[str]:
        """Of two changes, a killed sync may have written the first, which now shows no difference."""
        if not self._keys:
            return set()
        return set(tables.connection.exec_driver_sql(LOGGED_ONCE, (list(self._keys),)).scalars())


def withdraw_stale_reasons(tables: Tables, graph: Graph, log: Log | None, reworded: Collection[str]) -> None:
    """Looks at the lists that the logged changes can bear on; without a log, at all."""
    if not graph.read(HAS_LISTS)[0][0]:
        return
    if log is None or log.bulk:
        _withdraw(graph, OF_DOCTORS, tables.all_keys(DOCTOR, "Reasons"))
    else:
        doctors, questions, pairs = tables.named(log, "Reasons")
        questions = [id for id in questions if id not in reworded]
        doctors = {*doctors, *_found(graph, READERS, questions), *_found(graph, LOSING_HISTORY, pairs)}
        _withdraw(graph, OF_QUESTIONS, pages(questions, PAGE))
        _withdraw(graph, OF_DOCTORS, pages(list(doctors), PAGE))


def _found(graph: Graph, query: str, keys: list[Any]) -> set[Any]:
    return {id for page in pages(keys, PAGE) for id in graph.read(query, keys=page)[0][0]}


def _withdraw(graph: Graph, query: str, key_pages: Iterable[Any]) -> None:
    for keys in key_pages:
        graph.write(query, keys=keys)
