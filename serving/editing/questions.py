"""Which questions wait, who was asked, and what was answered."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, text

from ...etl.routes import IS_OPEN_SQL, OUTCOME_SQL
from ...etl.rules import IS_ANSWERED_SQL, IS_SERVED_SQL, is_open_sql
from ..errors import NotFound
from .paging import ONE_PAGE, TOTAL, ListPage, read_page

ANSWERS_PAGE_SIZE = 5
_FOUND = f"""
    SELECT q.id, title, status, audience, created_at, total, {IS_ANSWERED_SQL} AS is_answered,
           (SELECT json_agg(json_build_object('id', d.id, 'name', d.name, 'outcome', {OUTCOME_SQL})
                            ORDER BY {IS_OPEN_SQL} DESC, r.id)
            FROM mednet.routes AS r JOIN mednet.doctors AS d ON d.id = doctor_id
            WHERE question_id = q.id) AS asked
    FROM (SELECT *, {TOTAL} FROM mednet.questions AS q WHERE {{where}} ORDER BY {{order}} {ONE_PAGE}) AS q
    ORDER BY {{order}}"""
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
           ARRAY(SELECT topic FROM mednet.question_topics WHERE question_id = q.id ORDER BY topic) AS topics,
           (SELECT count(*) FROM mednet.doctor_groups AS g JOIN mednet.doctors AS d ON d.id = g.doctor_id
            WHERE g.name = q.audience AND {IS_SERVED_SQL}) AS members
    FROM mednet.questions AS q LEFT JOIN mednet.doctors AS d ON d.id = author_id AND NOT is_anonymous
    WHERE q.id = :question""")
# A site may write only an answer's event, which has no text. Under an anonymous question no answer has a
# name, since the author's own would otherwise stand out, by its name or by lacking one.
ANSWERS = text(f"""
    SELECT a.body, votes, is_accepted, a.created_at, d.id AS doctor_id, d.name, {TOTAL} FROM (
        SELECT doctor_id, body, votes, is_accepted, created_at FROM mednet.answers
        WHERE question_id = :question
        UNION ALL
        SELECT doctor_id, NULL, 0, false, min(occurred_at) FROM mednet.activity AS event
        WHERE question_id = :question AND kind = 'answer' AND NOT EXISTS (
            SELECT FROM mednet.answers WHERE question_id = :question AND doctor_id = event.doctor_id)
        GROUP BY doctor_id
    ) AS a JOIN mednet.questions AS q ON q.id = :question
    LEFT JOIN mednet.doctors AS d ON d.id = a.doctor_id AND NOT q.is_anonymous
    WHERE {IS_ANSWERED_SQL} ORDER BY is_accepted DESC, votes DESC, a.created_at {ONE_PAGE}""")


def find_questions(connection: Connection, words: str, ids: Sequence[str], number: int) -> ListPage:
    """Those that a search for `words` gave; without words, the unanswered ones, the longest waiting first."""
    return read_page(connection, FOUND if words else UNANSWERED, number, words=words, ids=list(ids))


def read_question(connection: Connection, question_id: str) -> Any:
    if not (found := connection.execute(QUESTION, {"question": question_id}).first()):
        raise NotFound("id", "there is no such question")
    return found


def answers_to(connection: Connection, question_id: str, number: int) -> ListPage:
    """The accepted one first, and then by votes."""
    return read_page(connection, ANSWERS, number, ANSWERS_PAGE_SIZE, question=question_id)
