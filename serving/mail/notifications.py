"""Reading the outbox, which triggers fill. Polling and webhooks both come here."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from ...etl.rules import IS_ADMITTED_SQL, IS_VISIBLE_SQL
from ..wording import ENDINGS, REQUEST_SENTENCES, ROUTE_SUBJECTS, route_reason

MOST_PLACED = 10_000  # by one reader
TAKE_TURN = text("SELECT pg_advisory_xact_lock(hashtext('mednet.notifications'))")
HAS_UNPLACED = text("SELECT EXISTS (SELECT FROM mednet.notifications WHERE position IS NULL)")
# Only committed rows get a position, from one reader at a time, so none appears behind a cursor.
# Positions keep up with the clock, which a restore does not set back. They have 15 digits, like routes' ids.
PLACE = text(f"""
    WITH unplaced AS (
        SELECT id FROM mednet.notifications WHERE position IS NULL
        ORDER BY id LIMIT {MOST_PLACED} FOR UPDATE SKIP LOCKED),
    latest AS (
        SELECT greatest(max(position), (extract(epoch FROM clock_timestamp()) * 100000)::bigint) AS position
        FROM mednet.notifications)
    UPDATE mednet.notifications AS n SET position = latest.position + place
    FROM latest, (SELECT id, row_number() OVER (ORDER BY id) AS place FROM unplaced) AS placed
    WHERE n.id = placed.id""")
# Between a site's TRUNCATE and its reload, every notification would seem to be of something that has gone.
HAS_TABLES = "EXISTS (TABLE mednet.doctors) AND EXISTS (TABLE mednet.questions)"
# Nobody is sent to a question or an answer that has gone since. A request's end is told without a title,
# but not to someone outside the question's group.
READ = text(f"""
    SELECT n.*, r.expires_at, r.reason, r.reason_id, r.referred_from, {ROUTE_SUBJECTS},
           CASE WHEN {IS_VISIBLE_SQL} THEN q.title END AS title,
           q.author_id = d.id AND NOT q.is_anonymous AS is_own
    FROM mednet.notifications AS n JOIN mednet.doctors AS d ON d.id = n.doctor_id
    LEFT JOIN mednet.questions AS q ON q.id = n.question_id LEFT JOIN mednet.routes AS r ON r.id = route_id
    WHERE position > :after AND {HAS_TABLES}
      AND (n.kind = 'ended' AND {IS_ADMITTED_SQL} OR {IS_VISIBLE_SQL})
      AND (answer_id IS NULL OR EXISTS (SELECT FROM mednet.answers WHERE id = answer_id))
    ORDER BY position LIMIT :limit""")


# In words, since a generated client would fail on a value that a later release adds to an enum.
OUTCOMES = "A code from an open set: " + ", ".join(f"`{outcome}`" for outcome in ENDINGS)


class Notification(BaseModel):
    """Also the body of a webhook."""

    id: str = Field(description="15 digits, which rise")
    kind: Literal["asked", "ended", "answered"]
    doctor_id: str = Field(description="Whom to tell")
    question_id: str
    title: str | None
    text: str = Field(description="What to tell them, as plain text")
    created_at: datetime
    expires_at: datetime | None = Field(description="With `asked`, when the request expires")
    outcome: str | None = Field(description=f"With `ended`, how the request ended. {OUTCOMES}")
    answer_id: str | None = Field(description="With `answered`, unless the answer is only an event")


def notifications_after(connection: Connection, after: int, limit: int) -> list[Notification]:
    """The caller commits before it passes them on."""
    if connection.scalar(HAS_UNPLACED):
        connection.execute(TAKE_TURN)
        connection.execute(PLACE)
    connection.execute(text("SET LOCAL jit = off"))
    return [_notification(row) for row in connection.execute(READ, {"after": after, "limit": limit})]


def _notification(row: Any) -> Notification:
    expires_at = row.expires_at if row.kind == "asked" else None
    own = {"id": str(row.position), "text": _text(row), "expires_at": expires_at}
    return Notification.model_validate({**row._mapping, **own})


def _text(row: Any) -> str:
    question = f"“{row.title}”" if row.title else "a question"
    if row.kind == "asked":
        return f"You are asked to answer {question}. {route_reason(REQUEST_SENTENCES, row)['reason_text']}."
    if row.kind == "ended":
        return f"The request to answer {question} is over. {ENDINGS[row.outcome]}."
    # The author of an anonymous question gets the same words as those who saved it.
    return f"There is a new answer to {question}, which you {'asked' if row.is_own else 'follow'}."
