"""Finding a doctor, and what they have been asked."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, func, select, text

from ...schema.tables import doctors, questions
from ..errors import NotFound
from ..online.pages import Item

MOST_FOUND = 25
_FOUND = f"""
    SELECT d.*,
           (SELECT count(*) FROM mednet.routes WHERE doctor_id = d.id AND outcome IS NULL) AS open_requests
    FROM (SELECT * FROM mednet.doctors WHERE {{}} ORDER BY id <> :words, name, id LIMIT {MOST_FOUND}) AS d
    ORDER BY id <> :words, open_requests DESC, name, id"""
SEARCH = text(
    _FOUND.format(
        "id = :words OR strpos(lower(concat_ws(' ', name, specialty, subspecialty)), lower(:words)) > 0"
    )
)
BUSIEST = text(
    _FOUND.format(f"""id IN (SELECT doctor_id FROM mednet.routes WHERE outcome IS NULL
                             GROUP BY doctor_id ORDER BY count(*) DESC, doctor_id LIMIT {MOST_FOUND})""")
)
REQUESTS = text("""
    SELECT r.*, title FROM mednet.routes AS r JOIN mednet.questions AS q ON q.id = question_id
    WHERE doctor_id = :doctor ORDER BY outcome IS NOT NULL, r.id DESC LIMIT 30""")


def find_doctors(connection: Connection, words: str) -> list[Any]:
    """By id, name or specialty; without `words`, those with the most open requests."""
    return list(connection.execute(SEARCH if words else BUSIEST, {"words": words}))


def read_doctor(connection: Connection, doctor_id: str) -> Any:
    columns = select(doctors, (doctors.c.away_until > func.now()).label("is_away"))
    if not (found := connection.execute(columns.filter_by(id=doctor_id)).first()):
        raise NotFound("id", "there is no such doctor")
    return found


def requests_to(connection: Connection, doctor_id: str) -> list[Any]:
    return list(connection.execute(REQUESTS, {"doctor": doctor_id}))


def without_anonymous(connection: Connection, items: Sequence[Item]) -> list[Item]:
    """Or an editor could pin one, and look for the doctor who does not get it."""
    named = select(questions.c.id).where(
        questions.c.id.in_([item.id for item in items]), ~questions.c.is_anonymous
    )
    shown = set(connection.scalars(named))
    return [item for item in items if item.id in shown]
