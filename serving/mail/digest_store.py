"""What each send has given each doctor, so that a retry gives the same and a later send does not."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, text

from ...etl.rules import IS_VISIBLE_SQL
from ..impressions import DIGEST, RANKED_LIVE

# Without the entries that the doctor may no longer see.
STORED = text(f"""
    SELECT d.id, (SELECT coalesce(max(number), 0) + 1 FROM mednet.digests WHERE doctor_id = d.id),
        request_id, (
        SELECT json_agg(entry ORDER BY place)
        FROM json_array_elements(entries) WITH ORDINALITY AS given (entry, place)
        JOIN mednet.questions AS q ON q.id = entry ->> 0 WHERE {IS_VISIBLE_SQL})
    FROM mednet.doctors AS d LEFT JOIN mednet.digests ON doctor_id = d.id AND send_id = :send
    WHERE d.id = ANY (:doctors)""")
SENT = text(f"""
    SELECT doctor_id, question_id, extract(epoch FROM max(shown_at))::float FROM mednet.impressions
    WHERE doctor_id = ANY (:doctors) AND surface = '{DIGEST}' GROUP BY doctor_id, question_id""")
# In the order of the key, so that two sends cannot deadlock.
STORE = text(f"""
    WITH stored AS (
        INSERT INTO mednet.digests (doctor_id, number, send_id, made_at, request_id, entries)
        SELECT doctor_id, number, :send, :made_at, request_id, entries
        FROM json_populate_recordset(NULL::mednet.digests, :rows)
        WHERE EXISTS (SELECT FROM mednet.doctors WHERE id = doctor_id FOR KEY SHARE)
        ORDER BY doctor_id ON CONFLICT DO NOTHING RETURNING *
    ), shown AS (
        INSERT INTO mednet.impressions
            (doctor_id, question_id, shown_at, surface, position, request_id, release, reason, score)
        SELECT doctor_id, entry ->> 0, made_at, '{DIGEST}', place, request_id,
               CASE WHEN entry ->> 1 IS NOT NULL THEN :release END, entry ->> 2, (entry ->> 1)::float
        FROM stored, json_array_elements(entries) WITH ORDINALITY AS given (entry, place)
        WHERE EXISTS (SELECT FROM mednet.questions WHERE id = entry ->> 0 FOR KEY SHARE)
    ) SELECT doctor_id FROM stored""")

SentAt = Mapping[tuple[str, str], float]  # when a doctor last had a question in a digest


class DigestEntry(NamedTuple):
    """News of an answer has no score."""

    id: str
    score: float | None
    reason: str
    reason_id: str | None
    answered: bool


class StoredDigest(NamedTuple):
    request_id: str
    entries: list[DigestEntry]


def read_digests(
    connection: Connection, send_id: str | None, doctor_ids: Sequence[str]
) -> tuple[dict[str, StoredDigest], dict[str, int]]:
    """Those of a send, and for each other doctor who is known the number that their next must have."""
    stored, numbers = {}, {}
    connection.execute(text("SET LOCAL jit = off"))
    for id, number, request_id, entries in connection.execute(
        STORED, {"send": send_id, "doctors": list(doctor_ids)}
    ):
        if request_id:
            stored[id] = StoredDigest(request_id, list(map(DigestEntry._make, entries or ())))
        else:
            numbers[id] = number
    return stored, numbers


def read_sent(connection: Connection, doctor_ids: Sequence[str]) -> SentAt:
    rows = connection.execute(SENT, {"doctors": list(doctor_ids)})
    return {(doctor, question): at for doctor, question, at in rows}


def store_digests(
    connection: Connection,
    send_id: str,
    digests: Mapping[str, StoredDigest],
    numbers: Mapping[str, int],
    made_at: datetime,
    release: int,
) -> list[str]:
    """Gives the doctors whose digests were stored. Another call has got ahead with any of the others."""
    rows = [{"doctor_id": id, "number": numbers[id], **digest._asdict()} for id, digest in digests.items()]
    connection.execute(RANKED_LIVE)
    values = {"send": send_id, "made_at": made_at, "release": release, "rows": json.dumps(rows)}
    return list(connection.scalars(STORE, values))
