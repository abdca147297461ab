"""All that the two databases hold about one doctor, as JSON."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Table, text

from ..schema.graph import DOCTOR, RESULT_LINKS
from ..schema.tables import citations, personal_columns, publications, question_keywords, question_topics
from .graph import Graph
from .personal import is_theirs

ROWS_AT_ONCE = 2_000

# Rows that name no doctor, but belong to one that does.
_OF_THEIR_QUESTIONS = "question_id IN (SELECT id FROM mednet.questions WHERE author_id = :id)"
BELONGING = {
    publications: "id IN (SELECT publication_id FROM mednet.publication_authors WHERE doctor_id = :id)",
    **dict.fromkeys([question_topics, question_keywords, citations], _OF_THEIR_QUESTIONS),
}
RESULTS = """
MATCH (:Doctor {{id: $id}})-[r:{type}]->(other:{label})
RETURN other.{key} AS id, [name IN $properties | r[name]] ORDER BY r.task, r.rank, id"""


def read_results(graph: Graph, doctor_id: str) -> dict[str, list[dict[str, Any]]]:
    """What the jobs have written about them, by its type. The rest of the graph only mirrors the tables."""
    results = {}
    for link in (link for link in RESULT_LINKS if DOCTOR in link.sources):
        query = RESULTS.format(type=link.type, label=link.target.label, key=link.target.key)
        names = f"{link.target.label.lower()}_id", *link.properties
        results[link.type] = [
            dict(zip(names, map(_finite, [id, *values]), strict=True))
            for id, values in graph.read(query, id=doctor_id, properties=list(link.properties))
        ]
    return results


def copy_as_json(connection: Connection, doctor_id: str, results: dict[str, Any]) -> Iterator[str]:
    """In pieces, since a doctor may have millions of rows. The connection should see one moment."""
    now = connection.scalar(text("SELECT to_json(now())::text"))
    yield f'{{"doctor_id": {json.dumps(doctor_id)}, "exported_at": {now}, "tables": {{'
    for number, (table, query) in enumerate(_queries().items()):
        yield f'{"," if number else ""}\n"{table.name}": ['
        yield from _rows(connection, query, doctor_id)
        yield "]"
    yield f'\n}}, "graph": {json.dumps(results, default=str)}}}\n'


def _queries() -> dict[Table, str]:
    conditions, withheld = defaultdict[Table, list[str]](list), defaultdict[Table, set[str]](set)
    for column, personal in personal_columns().items():
        conditions[column.table].append(f"{is_theirs(column)} AND {personal.exported_if}")
        withheld[column.table].update(personal.withheld)
    for table, condition in BELONGING.items():
        conditions[table].append(condition)
    return {table: _query(table, any_of, withheld[table]) for table, any_of in conditions.items()}


def _query(table: Table, any_of: list[str], withheld: set[str]) -> str:
    """Postgres writes the JSON, and spells bytes, NaN and infinite times as strings."""
    columns = ", ".join(f'"{column.name}"' for column in table.columns if column.name not in withheld)
    key = table.info.get("key") or table.primary_key.columns.keys()
    order = f"ORDER BY {', '.join(key)}" if key else ""
    return f"""
        SELECT row_to_json(theirs)::text
        FROM (SELECT {columns} FROM {table} WHERE {" OR ".join(any_of)} {order}) AS theirs"""


def _rows(connection: Connection, query: str, doctor_id: str) -> Iterator[str]:
    options = {"yield_per": ROWS_AT_ONCE}
    with connection.execute(text(query), {"id": doctor_id}, execution_options=options) as result:
        for number, rows in enumerate(result.scalars().partitions()):
            yield ("," if number else "") + ",".join(f"\n  {row}" for row in rows)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they are spelled as Postgres does."""
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value
