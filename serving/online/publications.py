"""A doctor's list of papers, as an app writes it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select, text
from sqlalchemy.dialects.postgresql import insert

from ...etl.paper_ids import MARK_RETRACTED, other_names
from ...schema.tables import doctors, held_rows, paper_ids, publication_authors, publications
from ..errors import NotFound
from .writes import TAKE_TURNS, _upsert, stored_among

_GIVEN = "SELECT * FROM json_to_recordset(:rows) AS given (id text, title text)"
# SQLAlchemy would take the colon of a class such as [:space:] for a parameter's.
OTHER_NAMES = text(other_names(_GIVEN).replace("[:", r"[\:"))
KEEP_RETRACTED = text(f"{MARK_RETRACTED} AND id = ANY (:ids)")


def put_publications(connection: Connection, doctor_id: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Replaces the doctor's authorships. A row may name its paper by any of its ids.

    Columns that are left out stay as they are. What PubMed or OpenAlex gave is never blanked or unretracted.
    """
    connection.execute(TAKE_TURNS, {"doctors": [doctor_id]})
    if not stored_among(connection, doctors.c.id, [doctor_id]):
        raise NotFound("id", "there is no such doctor; PUT it first")
    papers = _by_paper(connection, rows)
    catalogued = _catalogued_among(connection, list(papers))
    for id in sorted(papers):  # in one order, so that two coauthors' requests cannot deadlock
        columns = {
            name: value for name, value in papers[id].items() if value is not None or id not in catalogued
        }
        _upsert(connection, publications, id, columns, {})
    connection.execute(KEEP_RETRACTED, {"ids": list(papers)})
    _replace_authorships(connection, doctor_id, sorted(papers))


def _by_paper(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    connection.exec_driver_sql("SET LOCAL jit = off")  # the plan has a scan that only a bare number runs
    titles = json.dumps([{"id": row["id"], "title": row.get("title")} for row in rows])
    paper_of = {id: paper for id, paper in connection.execute(OTHER_NAMES, {"rows": titles})}
    papers: dict[str, dict[str, Any]] = {}
    for row in rows:
        columns = {name: value for name, value in row.items() if name != "id"}
        papers.setdefault(paper_of.get(row["id"], row["id"]), {}).update(columns)
    return papers


def _catalogued_among(connection: Connection, ids: Sequence[str]) -> set[str]:
    paper = paper_ids.c.publication_id
    return set(connection.scalars(select(paper).where(paper.in_(ids), paper_ids.c.version.is_not(None))))


def _replace_authorships(connection: Connection, doctor_id: str, ids: Sequence[str]) -> None:
    """Also those that an import holds until their papers return."""
    theirs = publication_authors.delete().filter_by(doctor_id=doctor_id)
    connection.execute(theirs.where(publication_authors.c.publication_id.not_in(ids)))
    connection.execute(held_rows.delete().filter_by(table_name="publication_authors", doctor_id=doctor_id))
    if rows := [{"publication_id": id, "doctor_id": doctor_id} for id in ids]:
        connection.execute(insert(publication_authors).values(rows).on_conflict_do_nothing())
