"""What must not exist, whoever wrote it.

Any relationship between an anonymous question and its author, a deactivated doctor's lists and routes,
and an erased doctor.
"""

from collections.abc import Iterator
from typing import Any

from ..graph import Graph
from ..rules import IS_DEACTIVATED_SQL
from .tables import Tables

TO_AUTHOR = """
UNWIND $keys AS key
MATCH (d:Doctor {id: key[0]}) MATCH (q:Question {id: key[1]})
CALL (d, q) { MATCH (d)-[r]-(q) RETURN r }"""

OF_DEACTIVATED = """
UNWIND $keys AS key
MATCH (d:Doctor {id: key}) USING INDEX d:Doctor(id)
MATCH (d)-[r:RECOMMENDED|ROUTED_TO]-(q:Question)"""

ANONYMOUS = "SELECT ARRAY[author_id, id] FROM mednet.questions WHERE is_anonymous AND author_id IS NOT NULL"
DEACTIVATED = f"SELECT id FROM mednet.doctors WHERE {IS_DEACTIVATED_SQL}"
ERASED = "SELECT id FROM mednet.doctors WHERE EXISTS (TABLE mednet.erased_doctors) AND mednet.is_erased(id)"


def queued_after(number: int) -> str:
    return f"(SELECT * FROM mednet.update_queue WHERE position > {number})"


def delete_forbidden(tables: Tables, graph: Graph, log: str | None) -> int:
    """Looks at the doctors and questions that the log names, or without one at all."""
    return sum(
        graph.write(f"{match} DELETE r RETURN count(r)", keys=keys)[0][0]
        for match, keys in _suspects(tables, log)
    )


def delete_erased(tables: Tables, log: str | None) -> None:
    """The triggers miss a write that began before the erasure, or that was made with triggers off."""
    for keys in list(tables.key_pages(_among_logged(tables, ERASED, "doctor", log), "Erased doctors")):
        tables.connection.exec_driver_sql("DELETE FROM mednet.doctors WHERE id = ANY (%s)", (keys,))


def describe_forbidden(tables: Tables, graph: Graph) -> Iterator[tuple[str, str]]:
    """The type of each, and what is wrong with it. No line gives away who wrote an anonymous question."""
    for match, keys in _suspects(tables, None):
        for kind, doctor, question in graph.read(f"{match} RETURN type(r), d.id, q.id", keys=keys):
            if match == TO_AUTHOR:
                yield kind, f"anonymous question {question!r} is joined to its author"
            else:
                yield kind, f"deactivated doctor {doctor!r} is joined to question {question!r}"


def _suspects(tables: Tables, log: str | None) -> Iterator[tuple[str, list[Any]]]:
    for match, query, subject in (
        (TO_AUTHOR, ANONYMOUS, "question"),
        (OF_DEACTIVATED, DEACTIVATED, "doctor"),
    ):
        suspects = _among_logged(tables, query, subject, log)
        yield from ((match, keys) for keys in tables.key_pages(suspects, f"Rules for each {subject}"))


def _among_logged(tables: Tables, query: str, subject: str, log: str | None) -> str:
    if log is None or subject in tables.bulk_subjects(log):
        return query
    return f"{query} AND id = ANY (ARRAY(SELECT key FROM {log} AS log WHERE subject = '{subject}'))"
