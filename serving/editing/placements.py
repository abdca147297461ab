"""Pins and blocks."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from ...schema.tables import placements
from ...store.errors import SiteError
from ...store.site import Site

MOST_SPECIALTIES, MOST_LISTED = 300, 50
# The table has no key, so a row is known by its digest.
LISTED = text(f"""
    SELECT p.*, md5(p::text) AS digest, q.title, coalesce(starts_at > now(), false) AS is_coming,
           coalesce(ends_at <= now(), false) AS has_ended
    FROM mednet.placements AS p JOIN mednet.questions AS q ON q.id = question_id
    WHERE CASE WHEN CAST(:question AS text) IS NULL THEN coalesce(ends_at > now(), true)
               ELSE q.id = :question END
    ORDER BY action DESC, q.created_at DESC, starts_at LIMIT {MOST_LISTED}""")
LIFT = text("DELETE FROM mednet.placements AS p WHERE question_id = :question AND md5(p::text) = :digest")
SPECIALTIES = text(f"""
    SELECT specialty FROM mednet.doctors WHERE btrim(specialty) <> ''
    GROUP BY specialty ORDER BY count(*) DESC LIMIT {MOST_SPECIALTIES}""")


class Placement(NamedTuple):
    question_id: str
    action: str
    specialty: str | None
    starts_at: datetime | None
    ends_at: datetime | None

    @property
    def reach(self) -> str:
        times = (("from", self.starts_at), ("until", self.ends_at))
        dates = [f"{word} {at:%Y-%m-%d %H:%M} UTC" for word, at in times if at]
        return ", ".join([f"for {self.specialty or 'everyone'}", *dates])


def list_placements(connection: Connection, question_id: str | None = None) -> list[tuple[Placement, Any]]:
    """One question's, or else all that have not ended; each with its row."""
    rows = connection.execute(LISTED, {"question": question_id})
    return [(Placement._make(getattr(row, name) for name in Placement._fields), row) for row in rows]


def specialties(connection: Connection) -> list[str]:
    return sorted(connection.scalars(SPECIALTIES), key=str.lower)


def place(site: Site, placement: Placement) -> None:
    if placement.ends_at and placement.ends_at <= max(filter(None, [placement.starts_at, datetime.now(UTC)])):
        raise SiteError("It would never hold; give an end that is in the future, and after the start.")
    with site.engine.begin() as connection:
        connection.execute(placements.insert().values(placement._asdict()))


def lift(site: Site, question_id: str, digest: str) -> None:
    with site.engine.begin() as connection:
        connection.execute(LIFT, {"question": question_id, "digest": digest})
