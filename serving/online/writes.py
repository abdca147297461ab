"""What an app writes. Each function is one transaction, which the caller commits.

The requests that a write ends end with it, so that their notifications wait for no job.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Column, Connection, Table, select, text
from sqlalchemy.dialects.postgresql import insert

from ...etl.routes import Scope, close_routes
from ...schema.tables import (
    activity,
    answers,
    attributions,
    doctor_groups,
    doctor_topics,
    doctors,
    held_rows,
    question_topics,
    questions,
)
from ...store.locks import LOCK_SPACE
from ..errors import NotFound, Refused

WRITE_SPACE = LOCK_SPACE + 100
ENDING_KINDS = ("answer", "dismiss")  # of the events that can end a request
_GIVEN = """json_to_recordset(:events)
    AS (doctor_id text, question_id text, kind text, occurred_at timestamptz, request_id text)"""
UNKNOWN = text(f"""
    SELECT place - 1, CASE WHEN d.id IS NULL THEN 'doctor' ELSE 'question' END
    FROM ROWS FROM ({_GIVEN}) WITH ORDINALITY AS given (doctor_id, question_id, kind, at, request_id, place)
    LEFT JOIN mednet.doctors AS d ON d.id = doctor_id LEFT JOIN mednet.questions AS q ON q.id = question_id
    WHERE (d.id IS NULL OR q.id IS NULL) AND NOT mednet.is_erased(doctor_id) ORDER BY place""")
# In the order of the key, so that two batches cannot deadlock. An event without a time cannot be told from
# its own repeat, so it is dropped if the same one came in the last minutes. A view after a new answer is not.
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
          AND stored.occurred_at BETWEEN :now - interval '10 minutes' AND :now + interval '1 minute'
          AND NOT EXISTS (SELECT FROM mednet.events AS a
                          WHERE given.kind = 'view' AND a.question_id = given.question_id
                            AND a.kind = 'answer' AND a.occurred_at BETWEEN stored.occurred_at AND :now))
    ORDER BY 1, 2, 3, 4 ON CONFLICT DO NOTHING""")
# A write whose commit was in doubt may still be landing, and its repeat or its successor must see it.
TAKE_TURNS = text(f"""
    SELECT pg_advisory_xact_lock({WRITE_SPACE}, turn) FROM (
        SELECT DISTINCT hashtext(id) & 255 FROM unnest(CAST(:doctors AS text[])) AS doctors (id) ORDER BY 1
    ) AS turns (turn)""")
# A closed question that an import has deleted comes back closed.
HELD_AUDIENCE = text("""
    SELECT fields ->> 'audience' FROM mednet.held_rows
    WHERE table_name = 'questions' AND parent_table = 'questions' AND parent_id = :id
    ORDER BY held_at DESC""")
IS_KNOWN = text("SELECT EXISTS (SELECT FROM mednet.doctors WHERE id = :id) OR mednet.is_erased(:id)")


def record_events(
    connection: Connection,
    events: Mapping[int, Mapping[str, Any]],
    refused: Mapping[int, Refused],
    partial: bool,
) -> tuple[int, list[Refused]]:
    """Gives the number that were new, and all that are refused. Both go by their places in the batch.

    One that is refused stops them all, unless `partial`. An erased doctor's are dropped, as the tables would.
    """
    places, faults = list(events), dict(refused)
    connection.execute(TAKE_TURNS, {"doctors": [event["doctor_id"] for event in events.values()]})
    for at, kind in connection.execute(UNKNOWN, _as_values(events.values())):
        faults[places[at]] = Refused(f"{places[at]}.{kind}_id", f"there is no such {kind}; PUT it first")
    good = [event for place, event in events.items() if place not in faults]
    written = connection.execute(RECORD, _as_values(good)).rowcount if partial or not faults else 0
    if written and (ended := {event["question_id"] for event in good if event["kind"] in ENDING_KINDS}):
        close_routes(connection, Scope(questions=list(ended)))
    return written, [faults[place] for place in sorted(faults)]


def forget_event(connection: Connection, doctor_id: str, question_id: str, kind: str) -> None:
    """With all its repeats. A request that a dismissal has ended stays so."""
    connection.execute(TAKE_TURNS, {"doctors": [doctor_id]})
    pair = {"doctor_id": doctor_id, "question_id": question_id}
    connection.execute(activity.delete().filter_by(**pair, kind=kind))
    is_held = held_rows.c.fields.contains({**pair, "kind": kind})  # until an import brings its question back
    connection.execute(
        held_rows.delete().filter_by(table_name="activity", doctor_id=doctor_id).where(is_held)
    )
    if kind == "view":  # which would still say that they opened it
        connection.execute(attributions.delete().filter_by(**pair))


def put_doctor(
    connection: Connection, id: str, columns: Mapping[str, Any], groups: Sequence[str] | None = None
) -> None:
    if not _upsert(connection, doctors, id, columns, {}):
        raise Refused("id", "this doctor was erased, and cannot come back")
    if groups is not None:
        _replace_labels(connection, doctor_groups, id, groups)
    close_routes(connection, Scope(doctors=[id]))


def put_question(
    connection: Connection, id: str, columns: Mapping[str, Any], topics: Sequence[str] | None
) -> None:
    if (author := columns.get("author_id")) and not connection.scalar(IS_KNOWN, {"id": author}):
        raise Refused("author_id", "there is no such doctor; PUT it first")
    if_new = {"created_at": datetime.now(UTC), "audience": connection.scalar(HELD_AUDIENCE, {"id": id})}
    _upsert(connection, questions, id, columns, if_new)
    if topics is not None:
        _replace_labels(connection, question_topics, id, topics)
    close_routes(connection, Scope(questions=[id]))


def put_answer(connection: Connection, id: str, columns: Mapping[str, Any]) -> None:
    question_id = columns.get("question_id") or connection.scalar(
        select(answers.c.question_id).filter_by(id=id)
    )
    if not question_id:
        raise Refused("question_id", "is required for a new answer")
    if not stored_among(connection, questions.c.id, [question_id]):
        raise Refused("question_id", "there is no such question; PUT it first")
    if (doctor_id := columns.get("doctor_id")) and not connection.scalar(IS_KNOWN, {"id": doctor_id}):
        raise Refused("doctor_id", "there is no such doctor; PUT it first")
    _upsert(connection, answers, id, columns, {"question_id": question_id, "created_at": datetime.now(UTC)})
    close_routes(connection, Scope(questions=[question_id]))


def delete_answer(connection: Connection, id: str) -> None:
    """Also one that an import holds until its question returns."""
    connection.execute(answers.delete().filter_by(id=id))
    connection.execute(
        held_rows.delete().filter_by(table_name="answers").where(held_rows.c.fields["id"].astext == id)
    )


def put_stance(connection: Connection, doctor_id: str, spellings: Sequence[str], stance: str) -> None:
    """`spellings` are of one topic."""
    connection.execute(TAKE_TURNS, {"doctors": [doctor_id]})
    if not stored_among(connection, doctors.c.id, [doctor_id]):
        raise NotFound("id", "there is no such doctor; PUT it first")
    rows = [{"doctor_id": doctor_id, "topic": topic, "stance": stance} for topic in set(spellings)]
    upsert = insert(doctor_topics).on_conflict_do_update(
        index_elements=["doctor_id", "topic"], set_={"stance": stance}
    )
    connection.execute(upsert.values(rows))
    close_routes(connection, Scope(doctors=[doctor_id]))


def forget_stance(connection: Connection, doctor_id: str, spellings: Sequence[str]) -> None:
    connection.execute(TAKE_TURNS, {"doctors": [doctor_id]})
    is_theirs = doctor_topics.c.doctor_id == doctor_id, doctor_topics.c.topic.in_(spellings)
    connection.execute(doctor_topics.delete().where(*is_theirs))


def stored_among(connection: Connection, column: Column[str], texts: Sequence[str]) -> set[str]:
    return set(connection.scalars(select(column).where(column.in_(texts))))


def stances(connection: Connection, doctor_id: str) -> list[dict[str, str]]:
    rows = (
        doctor_topics.select().where(doctor_topics.c.doctor_id == doctor_id).order_by(doctor_topics.c.topic)
    )
    return [dict(row) for row in connection.execute(rows).mappings()]


def _as_values(events: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    return {"events": json.dumps(list(events), default=datetime.isoformat), "now": datetime.now(UTC)}


def _replace_labels(connection: Connection, table: Table, id: str, labels: Sequence[str]) -> None:
    """`table` has an owner's id, and a label."""
    owner, label = table.columns
    connection.execute(table.delete().where(owner == id, label.not_in(labels)))
    if rows := [(id, each) for each in sorted(set(labels))]:
        connection.execute(insert(table).values(rows).on_conflict_do_nothing())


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
