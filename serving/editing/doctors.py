"""Finding a doctor, and what is known of one: their profile, their papers and what they were shown."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select, text

from ...etl.routes import IS_OPEN_SQL
from ...etl.rules import IS_SERVED_SQL, IS_WORTH_ROUTING_SQL
from ...schema.graph import IS_AWAY_SQL
from ...schema.tables import questions
from ..errors import NotFound
from ..online.pages import Item
from .names import name_patterns, word_patterns
from .paging import ONE_PAGE, PAGE_SIZE, TOTAL, ListPage, read_page

SIDE_PAGE_SIZE = 10
_DOCTOR = f"d.*, {IS_SERVED_SQL} AS is_served, {IS_AWAY_SQL} AS is_away"
# Whoever has every word as a whole word of their name comes before those who only have a part of one.
NAMED = text(f"""
    SELECT {_DOCTOR}, {TOTAL} FROM mednet.doctors AS d
    WHERE id = :typed
       OR cardinality(CAST(:parts AS text[])) > 0
          AND concat_ws(' ', name, specialty, subspecialty) ~ ALL (:parts)
    ORDER BY id <> :typed, (name ~ ALL (:words)) IS NOT TRUE, name, id {ONE_PAGE}""")
MEMBERS = text(f"""
    SELECT {_DOCTOR}, {TOTAL} FROM mednet.doctors AS d JOIN mednet.doctor_groups AS g ON g.doctor_id = d.id
    WHERE g.name = :group ORDER BY d.name, id {ONE_PAGE}""")
BUSIEST = text(f"""
    SELECT {_DOCTOR}, {TOTAL} FROM mednet.doctors AS d JOIN (
        SELECT doctor_id, count(*) FROM mednet.routes AS r WHERE {IS_OPEN_SQL} GROUP BY doctor_id
    ) AS busy ON doctor_id = d.id
    ORDER BY busy.count DESC, name, id {ONE_PAGE}""")
DOCTOR = text(f"""
    SELECT {_DOCTOR}, ARRAY(SELECT name FROM mednet.doctor_groups WHERE doctor_id = d.id ORDER BY 1) AS groups
    FROM mednet.doctors AS d WHERE id = :doctor""")
PAPERS = text(f"""
    SELECT id, title, published_at, is_retracted, {TOTAL}
    FROM mednet.publication_authors JOIN mednet.publications ON id = publication_id
    WHERE doctor_id = :doctor ORDER BY published_at DESC NULLS LAST, id {ONE_PAGE}""")
# When an anonymous question was pinned, as far as the audit log and the remaining pins can tell.
_ANONYMOUS_PINS = """
    SELECT tstzrange(coalesce(min(made_at), q.created_at), greatest(max(made_at), max(until), q.created_at))
    FROM (
        SELECT question_id, made_at, NULL::timestamptz AS until FROM mednet.edits
        WHERE action IN ('pin', 'lift pin') AND failure IS NULL
        UNION ALL
        SELECT question_id, NULL, coalesce(ends_at, 'infinity') FROM mednet.placements WHERE action = 'pin'
    ) AS pins JOIN mednet.questions AS q ON q.id = question_id WHERE is_anonymous GROUP BY q.id"""
# Each question's last showing. Anonymous ones stay out, as in `without_anonymous`. The gap that one leaves
# must not show either, since its author has none. So there is no position and no time of day, and nothing
# from the time when one was pinned, and so known to be on everyone else's page.
SHOWN = text(f"""
    SELECT last.*, q.title, {TOTAL} FROM (
        SELECT DISTINCT ON (question_id)
               question_id, shown_at::date AS day, surface, release, reason, score, team
        FROM mednet.impressions WHERE doctor_id = :doctor AND NOT shown_at <@ ANY (ARRAY({_ANONYMOUS_PINS}))
        ORDER BY question_id, shown_at DESC
    ) AS last JOIN mednet.questions AS q ON q.id = question_id
    WHERE NOT is_anonymous AND (q.id = :typed OR coalesce(q.title, '') ~ ALL (CAST(:parts AS text[])))
    ORDER BY day DESC, q.title, q.id {ONE_PAGE}""")
ASKABLE = text(f"""
    SELECT d.id FROM mednet.doctors AS d, mednet.questions AS q
    WHERE d.id = ANY (:doctors) AND q.id = :question AND NOT q.is_anonymous AND {IS_WORTH_ROUTING_SQL}""")


def find_doctors(connection: Connection, typed: str, number: int, size: int = PAGE_SIZE) -> ListPage:
    """By id, or by words of the name or specialty in any order."""
    parts = name_patterns(typed)
    words = [rf"(?<![A-Za-z]){part}(?![A-Za-z])" for part in parts]
    return read_page(connection, NAMED, number, size, typed=typed, parts=parts, words=words)


def busiest_doctors(connection: Connection, number: int) -> ListPage:
    return read_page(connection, BUSIEST, number)


def group_members(connection: Connection, group: str, number: int) -> ListPage:
    return read_page(connection, MEMBERS, number, group=group)


def may_be_asked(connection: Connection, question_id: str, doctor_ids: Sequence[str]) -> set[str]:
    """Those of them whom the rules let be asked a question that is not anonymous."""
    return set(connection.scalars(ASKABLE, {"question": question_id, "doctors": list(doctor_ids)}))


def read_doctor(connection: Connection, doctor_id: str) -> Any:
    if not (found := connection.execute(DOCTOR, {"doctor": doctor_id}).first()):
        raise NotFound("id", "there is no such doctor")
    return found


def papers_of(connection: Connection, doctor_id: str, number: int) -> ListPage:
    return read_page(connection, PAPERS, number, SIDE_PAGE_SIZE, doctor=doctor_id)


def shown_to(connection: Connection, doctor_id: str, typed: str, number: int) -> ListPage:
    """Their impressions, of the questions that have this id or these words in their title."""
    sought = {"typed": typed, "parts": word_patterns(typed)}
    return read_page(connection, SHOWN, number, SIDE_PAGE_SIZE, doctor=doctor_id, **sought)


def without_anonymous(connection: Connection, items: Sequence[Item]) -> list[Item]:
    """Or an editor could pin one, and look for the doctor who does not get it."""
    named = select(questions.c.id).where(
        questions.c.id.in_([item.id for item in items]), ~questions.c.is_anonymous
    )
    shown = set(connection.scalars(named))
    return [item for item in items if item.id in shown]
