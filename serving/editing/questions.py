"""Which questions wait, who was asked, and how loaded the experts are."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, text

from ...etl.rules import IS_ANSWERED_SQL, is_open_sql
from ..errors import NotFound

PAGE = 25
_IS_OPEN_ROUTE = "outcome IS NULL AND expires_at > now()"
_LOAD = f"(SELECT count(*) FROM mednet.routes WHERE doctor_id = d.id AND {_IS_OPEN_ROUTE}) AS open_requests"
_FOUND = f"""
    SELECT q.id, title, status, created_at, total, {IS_ANSWERED_SQL} AS is_answered,
           (SELECT json_agg(json_build_object('id', d.id, 'name', d.name, 'outcome', outcome)
                            ORDER BY outcome IS NOT NULL, r.id)
            FROM mednet.routes AS r JOIN mednet.doctors AS d ON d.id = doctor_id
            WHERE question_id = q.id) AS asked
    FROM (SELECT *, count(*) OVER () AS total FROM mednet.questions AS q WHERE {{where}}
          ORDER BY {{order}} LIMIT {PAGE} OFFSET :skipped) AS q ORDER BY {{order}}"""
UNANSWERED = text(
    _FOUND.format(where=f"{is_open_sql('answer')} AND NOT {IS_ANSWERED_SQL}", order="created_at, id")
)
# A question whose id was typed comes first, in any case.
FOUND = text(
    _FOUND.format(
        where="id = ANY (:ids) OR lower(id) = lower(:words)",
        order="id <> :words, lower(id) <> lower(:words), array_position(:ids, id), id",
    )
)
QUESTION = text(f"""
    SELECT q.id, title, body, q.status, is_anonymous, created_at, d.id AS author_id, d.name AS author_name,
           q.audience, {IS_ANSWERED_SQL} AS is_answered, {is_open_sql("answer")} AS is_open,
           ARRAY(SELECT topic FROM mednet.question_topics WHERE question_id = q.id ORDER BY topic) AS topics
    FROM mednet.questions AS q LEFT JOIN mednet.doctors AS d ON d.id = author_id AND NOT is_anonymous
    WHERE q.id = :question""")
LOADS = text(f"SELECT id, {_LOAD} FROM mednet.doctors AS d WHERE id = ANY (:doctors)")


def find_questions(connection: Connection, words: str, ids: Sequence[str], page: int) -> list[Any]:
    """Those that a search for `words` gave; without words, the unanswered ones, the longest waiting first."""
    values = {"words": words, "ids": list(ids), "skipped": (page - 1) * PAGE}
    return list(connection.execute(FOUND if words else UNANSWERED, values))


def read_question(connection: Connection, question_id: str) -> Any:
    if not (found := connection.execute(QUESTION, {"question": question_id}).first()):
        raise NotFound("id", "there is no such question")
    return found


def loads_of(connection: Connection, doctor_ids: Sequence[str]) -> dict[str, int]:
    return {id: load for id, load in connection.execute(LOADS, {"doctors": list(doctor_ids)})}
