"""What an app writes. Each function is one transaction, which the caller commits."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Table, text
from sqlalchemy.dialects.postgresql import insert

from ...schema.tables import doctor_topics, doctors, question_topics, questions
from .errors import NotFound, Refused

_GIVEN = """json_to_recordset(:events)
    AS (doctor_id text, question_id text, kind text, occurred_at timestamptz, request_id text)"""
UNKNOWN = text(f"""
    SELECT place - 1, CASE WHEN d.id IS NULL THEN 'doctor' ELSE 'question' END
    FROM ROWS FROM ({_GIVEN}) WITH ORDINALITY AS given (doctor_id, question_id, kind, at, request_id, place)
    LEFT JOIN mednet.doctors AS d ON d.id = doctor_id LEFT JOIN mednet.questions AS q ON q.id = question_id
    WHERE (d.id IS NULL OR q.id IS NULL) AND NOT mednet.is_erased(doctor_id) ORDER BY place LIMIT 1""")
# In the order of the key, so that two batches cannot deadlock. An event without a time cannot be told from
# its own repeat, so it is dropped if the same one came in the last minutes.
RECORD = text(f"""
    WITH given AS (SELECT * FROM {_GIVEN} WHERE EXISTS (SELECT FROM mednet.doctors WHERE id = doctor_id)),
    credited AS (
        INSERT INTO mednet.attributions
        SELECT doctor_id, question_id, request_id, coalesce(occurred_at, :now) FROM given
        WHERE request_id IS NOT NULL ORDER BY 1, 2, 3 ON CONFLICT DO NOTHING)
    INSERT INTO mednet.activity (doctor_id, question_id, kind, occurred_at)
    SELECT doctor_id, question_id, kind, coalesce(occurred_at, :now) FROM given
    WHERE occurred_at IS NOT NULL OR NOT EXISTS (
        SELECT FROM mednet.activity AS stored
        WHERE (stored.doctor_id, stored.question_id, stored.kind)
              = (given.doctor_id, given.question_id, given.kind)
          AND stored.occurred_at BETWEEN :now - interval '10 minutes' AND :now + interval '1 minute')
    ORDER BY 1, 2, 3, 4 ON CONFLICT DO NOTHING""")
IS_KNOWN = text("SELECT EXISTS (SELECT FROM mednet.doctors WHERE id = :id) OR mednet.is_erased(:id)")


def record_events(connection: Connection, events: Sequence[Mapping[str, Any]]) -> int:
    """Gives the number that were new. Those of an erased doctor are dropped, as the tables would."""
    values = {"events": json.dumps(events, default=datetime.isoformat), "now": datetime.now(UTC)}
    if unknown := connection.execute(UNKNOWN, values).first():
        place, kind = unknown
        raise Refused(f"{place}.{kind}_id", f"there is no such {kind}; PUT it first. No event was written")
    return connection.execute(RECORD, values).rowcount


def put_doctor(connection: Connection, id: str, columns: Mapping[str, Any]) -> None:
    if not _upsert(connection, doctors, id, columns, {}):
        raise Refused("id", "this doctor was erased, and cannot come back")


def put_question(
    connection: Connection, id: str, columns: Mapping[str, Any], topics: Sequence[str] | None
) -> None:
    if (author := columns.get("author_id")) and not connection.scalar(IS_KNOWN, {"id": author}):
        raise Refused("author_id", "there is no such doctor; PUT it first")
    _upsert(connection, questions, id, columns, {"created_at": datetime.now(UTC)})
    if topics is not None:
        of_question = question_topics.c.question_id == id
        connection.execute(
            question_topics.delete().where(of_question, question_topics.c.topic.not_in(topics))
        )
        if rows := [{"question_id": id, "topic": topic} for topic in sorted(set(topics))]:
            connection.execute(insert(question_topics).values(rows).on_conflict_do_nothing())


def put_stance(connection: Connection, doctor_id: str, topic: str, stance: str) -> None:
    if not connection.scalar(
        doctors.select().with_only_columns(doctors.c.id).where(doctors.c.id == doctor_id)
    ):
        raise NotFound("id", "there is no such doctor; PUT it first")
    row = insert(doctor_topics).values(doctor_id=doctor_id, topic=topic, stance=stance)
    connection.execute(
        row.on_conflict_do_update(index_elements=["doctor_id", "topic"], set_={"stance": stance})
    )


def forget_stance(connection: Connection, doctor_id: str, topic: str) -> None:
    columns = doctor_topics.c
    connection.execute(doctor_topics.delete().where(columns.doctor_id == doctor_id, columns.topic == topic))


def stances(connection: Connection, doctor_id: str) -> list[dict[str, str]]:
    rows = (
        doctor_topics.select().where(doctor_topics.c.doctor_id == doctor_id).order_by(doctor_topics.c.topic)
    )
    return [dict(row) for row in connection.execute(rows).mappings()]


def _upsert(
    connection: Connection, table: Table, id: str, columns: Mapping[str, Any], if_new: Mapping[str, Any]
) -> bool:
    """The columns that are not given stay as they are. False if a trigger dropped the row."""
    row = insert(table).values({**if_new, **columns, "id": id})
    changed = {name: row.excluded[name] for name in columns or ["id"]}
    written = connection.execute(
        row.on_conflict_do_update(index_elements=["id"], set_=changed).returning(table.c.id)
    )
    return written.first() is not None
