"""Questions that a doctor asked, saved or read, and that another has answered since they last opened them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from ...etl.rules import ANSWERS_SQL, IS_WELCOME_SQL
from ..wording import SENTENCES

LONG_AGO = datetime.min.replace(tzinfo=UTC)

# Any event counts as opening a question. The author of an anonymous one passes for a reader.
UPDATES = text(f"""
    SELECT d.id AS doctor_id, q.id, q.title, answered_at,
           CASE WHEN q.author_id = d.id AND NOT q.is_anonymous THEN 'asked'
                WHEN is_saved THEN 'saved' ELSE 'read' END AS reason
    FROM (
        SELECT doctor_id, question_id, max(occurred_at) AS opened_at, bool_or(kind = 'save') AS is_saved
        FROM (
            SELECT doctor_id, question_id, occurred_at, kind FROM mednet.events
            WHERE doctor_id = ANY (:doctors)
            UNION ALL
            SELECT author_id, id, created_at, 'ask' FROM mednet.questions WHERE author_id = ANY (:doctors)
        ) AS own
        WHERE CAST(:among AS text[]) IS NULL OR question_id IN (SELECT unnest(CAST(:among AS text[])))
        GROUP BY doctor_id, question_id
    ) AS opened
    JOIN mednet.questions AS q ON q.id = opened.question_id, LATERAL (
        SELECT max(a.occurred_at) FROM {ANSWERS_SQL} AND a.doctor_id IS DISTINCT FROM opened.doctor_id
            AND a.occurred_at > greatest(opened_at, :since) AND a.occurred_at <= now()
        HAVING count(*) > 0
    ) AS newest (answered_at), LATERAL (
        SELECT * FROM mednet.doctors AS d WHERE d.id = opened.doctor_id AND {IS_WELCOME_SQL} OFFSET 0
    ) AS d
    ORDER BY answered_at DESC, q.id""")


class Update(NamedTuple):
    doctor_id: str
    id: str
    title: str | None
    answered_at: datetime
    reason: str


def updates_of(
    connection: Connection, doctor_ids: Sequence[str], since: datetime | None, among: list[str] | None = None
) -> list[Update]:
    """The newest answer first. It is quicker `among` the questions that are known to have been answered."""
    connection.execute(text("SET LOCAL jit = off"))
    values = {"doctors": list(doctor_ids), "since": since or LONG_AGO, "among": among}
    return list(map(Update._make, connection.execute(UPDATES, values)))


def described(update: Update) -> dict[str, Any]:
    return {**update._asdict(), "reason_text": SENTENCES[update.reason]}
