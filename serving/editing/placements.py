"""Pins and blocks, and what each would do."""

from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, text

from ...etl.far_times import LATEST
from ...etl.routes import IS_OPEN_SQL, ROUTE_ENDS, Scope, close_routes
from ...etl.rules import IS_ADMITTED_SQL, IS_SERVED_SQL, IS_WORTH_ROUTING_SQL
from ...gnn.data.rules import EVERYONE, OPEN_STATUSES, folded
from ..errors import Needless, Refused
from .paging import ONE_PAGE, TOTAL, ListPage, read_page
from .questions import read_question

MOST_SPECIALTIES = 300
# The table has no key, so a row is known by its digest.
_LISTED = f"""
    SELECT p.*, md5(p::text) AS digest, q.title, q.status, coalesce(starts_at > now(), false) AS is_coming,
           coalesce(ends_at <= now(), false) AS has_ended, {TOTAL}
    FROM mednet.placements AS p JOIN mednet.questions AS q ON q.id = question_id
    WHERE {{where}} ORDER BY action DESC, q.created_at DESC, q.id, starts_at, specialty"""
OF_QUESTION = text(_LISTED.format(where="q.id = :question"))
CURRENT = text(_LISTED.format(where="coalesce(ends_at > now(), true)") + f" {ONE_PAGE}")
SPECIALTIES = text(f"""
    SELECT specialty FROM mednet.doctors WHERE btrim(specialty) <> ''
    GROUP BY specialty ORDER BY count(*) DESC LIMIT {MOST_SPECIALTIES}""")

# Two editors, or two servers, take turns at one question, so that neither stores what the other just has.
TAKE_TURN = text("SELECT FROM mednet.questions WHERE id = :question_id FOR NO KEY UPDATE")
PLACE = text("""
    INSERT INTO mednet.placements (question_id, action, specialty, starts_at, ends_at)
    SELECT :question_id, :action, :specialty, :starts_at, :ends_at WHERE NOT EXISTS (
        SELECT FROM mednet.placements WHERE question_id = :question_id AND action = :action
            AND (specialty, starts_at, ends_at) IS NOT DISTINCT FROM (:specialty, :starts_at, :ends_at))""")
LIFT = text("DELETE FROM mednet.placements AS p WHERE question_id = :question_id AND md5(p::text) = :digest")

_IS_FOR = f"mednet.folded(coalesce(:specialty, '')) IN ('', '{EVERYONE}', mednet.folded(d.specialty))"
_IS_REACHED = f"r.question_id = :question_id AND {_IS_FOR}"
HAS_READERS = text(f"""
    SELECT EXISTS (SELECT FROM mednet.doctors AS d, mednet.questions AS q
                   WHERE q.id = :question_id AND {_IS_FOR} AND {IS_SERVED_SQL} AND {IS_ADMITTED_SQL})""")
ENDED_BY_BLOCK = text(f"""
    SELECT coalesce(d.name, d.id) FROM mednet.routes AS r {ROUTE_ENDS}
    WHERE {_IS_REACHED} AND {IS_OPEN_SQL} AND r.expires_at > coalesce(:starts_at, now()) ORDER BY r.id""")
_FIRST_BLOCKED = "SELECT min(made_at) FROM mednet.edits WHERE question_id = :question_id AND action = 'block'"
# The model makes its own requests again by itself.
_COPIED = "question_id, doctor_id, source, expires_at, rank, reason, reason_id, by_knowledge, referred_from"
ASK_AGAIN = text(f"""
    INSERT INTO mednet.routes ({_COPIED}) SELECT {_COPIED} FROM (
        SELECT DISTINCT ON (doctor_id) * FROM mednet.routes WHERE question_id = :question_id
        ORDER BY doctor_id, id DESC
    ) AS r {ROUTE_ENDS}
    WHERE {_IS_REACHED} AND r.outcome = 'closed' AND r.source <> 'model' AND r.expires_at > now()
      AND r.ended_at >= coalesce(greatest(:starts_at, ({_FIRST_BLOCKED})), '-infinity')
      AND r.ended_at <= coalesce(:ends_at, now()) AND {IS_WORTH_ROUTING_SQL}
    ON CONFLICT DO NOTHING RETURNING (SELECT coalesce(name, id) FROM mednet.doctors WHERE id = doctor_id)""")
# What follows gets rows of its own in the audit log, which can then name each doctor.
LOG_APART = text("SET LOCAL mednet.edit = ''")


class Placement(NamedTuple):
    question_id: str
    action: str
    specialty: str | None
    starts_at: datetime | None
    ends_at: datetime | None

    @classmethod
    def of(cls, row: Any) -> Self:
        return cls._make(getattr(row, name) for name in cls._fields)

    @property
    def reach(self) -> str:
        times = (("from", self.starts_at), ("until", self.ends_at))
        dates = [f"{word} {at:%Y-%m-%d %H:%M} UTC" for word, at in times if at]
        return ", ".join([f"for {self.specialty or 'everyone'}", *dates])

    def covers(self, other: Self) -> bool:
        """Whether from now on it holds for everyone, and at every time, that the other does."""
        (start, end), (other_start, other_end) = self._span(now := datetime.now(UTC)), other._span(now)
        return self._label in (EVERYONE, other._label) and start <= other_start < other_end <= end

    def overlaps(self, other: Self) -> bool:
        (start, end), (other_start, other_end) = self._span(now := datetime.now(UTC)), other._span(now)
        shares_doctors = self._label == other._label or EVERYONE in (self._label, other._label)
        return shares_doctors and max(start, other_start) < min(end, other_end)

    @property
    def _label(self) -> str:
        return folded(self.specialty or "") or EVERYONE

    def _span(self, now: datetime) -> tuple[datetime, datetime]:
        return max(self.starts_at or now, now), min(self.ends_at or LATEST, LATEST)


class Listed(NamedTuple):
    """A pin with a `hindrance` reaches no feed."""

    placement: Placement
    row: Any
    hindrance: str | None


def list_placements(connection: Connection, question_id: str) -> list[Listed]:
    """Also those that have ended."""
    rows = connection.execute(OF_QUESTION, {"question": question_id}).all()
    found = [*map(Placement.of, rows)]
    return [
        Listed(each, row, _hindrance(each, row.status, found)) for each, row in zip(found, rows, strict=True)
    ]


def current_placements(connection: Connection, number: int) -> ListPage:
    """Of all questions, those that have not ended."""
    page = read_page(connection, CURRENT, number)
    ids = {row.question_id for row in page.rows}
    listed = {each.row.digest: each for id in ids for each in list_placements(connection, id)}
    return page._replace(rows=[listed[row.digest] for row in page.rows if row.digest in listed])


def specialties(connection: Connection) -> list[str]:
    return sorted(connection.scalars(SPECIALTIES), key=str.lower)


def check_placement(connection: Connection, new: Placement) -> list[str]:
    """Refuses one that would do nothing. Gives a sentence for each way in which a pin would fall short."""
    question = read_question(connection, new.question_id)
    others = [each.placement for each in list_placements(connection, new.question_id)]
    if not new.overlaps(new):
        raise Refused(
            "until_day", "it would never hold; give an end that is in the future, and after the start"
        )
    if new.action == "pin" and (hindrance := _hindrance(new, question.status, others)):
        raise Refused(None, f"no feed would get this pin, since {hindrance}")
    if like := next((each for each in others if each.action == new.action and each.covers(new)), None):
        raise Needless(f"it already has a {like.action} {like.reach}")
    if new.action == "block":
        return []
    if not connection.scalar(HAS_READERS, new._asdict()):
        whose = "the question's group" if question.audience else "the site"
        raise Refused(None, f"no feed would get this pin, since {whose} has no such doctor")
    limits = [
        f"The block {each.reach} beats it."
        for each in others
        if each.action == "block" and each.overlaps(new)
    ]
    if question.audience:
        limits.append("Only the members of its group get it.")
    if question.is_anonymous:
        limits.append("It is anonymous, so it is pinned over HTTP, and not in stored lists or digests.")
    return limits


def requests_ended_by(connection: Connection, block: Placement) -> list[str]:
    """The names of those who were asked."""
    close_routes(connection, Scope(questions=[block.question_id]))
    return list(connection.scalars(ENDED_BY_BLOCK, block._asdict()))


def place(connection: Connection, placement: Placement) -> None:
    connection.execute(TAKE_TURN, placement._asdict())
    connection.execute(PLACE, placement._asdict())
    close_routes(connection, Scope(questions=[placement.question_id]))


def lift(connection: Connection, placement: Placement, digest: str) -> list[str]:
    """Makes again the requests by hand that a block has ended, and gives the names of those asked."""
    connection.execute(LIFT, {"question_id": placement.question_id, "digest": digest})
    if placement.action == "pin":
        return []
    connection.execute(LOG_APART)
    return list(connection.scalars(ASK_AGAIN, placement._asdict()))


def _hindrance(placement: Placement, status: str, others: list[Placement]) -> str | None:
    if placement.action != "pin":
        return None
    if status not in OPEN_STATUSES["view"]:
        return f"the question is {'a draft' if status == 'draft' else status}"
    blocks = (each for each in others if each.action == "block" and each.covers(placement))
    return next((f"the question is blocked {block.reach}" for block in blocks), None)
