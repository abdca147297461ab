"""A question's requests, as an editor, an app or a colleague reads and changes them."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, literal_column, select, text

from ..etl.routes import IS_OPEN_SQL, OUTCOME_SQL, Scope, close_routes
from ..etl.rules import IS_ANSWERED_SQL, IS_WORTH_ROUTING_SQL, is_open_sql
from ..schema.graph import IS_AWAY_SQL
from ..schema.tables import questions, routes
from ..store.errors import SiteError
from ..store.site import Site
from .errors import NotFound, Refused
from .wording import EXPERT_SENTENCES, ROUTE_SUBJECTS, route_reason

LISTED = (
    "question_id",
    "doctor_id",
    "source",
    "routed_at",
    "expires_at",
    "ended_at",
    "outcome",
    "rank",
    "score",
    "reason",
)

# Each with the field at fault. The last gives no cause, which might be an anonymous authorship.
OBSTACLES = (
    ("q.id IS NULL", NotFound, "id", "there is no such question; check its id"),
    ("d.id IS NULL", Refused, "doctor_id", "there is no such doctor; check their id"),
    (f"NOT ({is_open_sql('answer')})", Refused, "id", "it is closed, hidden or blocked; open it first"),
    (IS_ANSWERED_SQL, Refused, "id", "it has an answer, and a route ends with that"),
    (IS_AWAY_SQL, Refused, "doctor_id", "that doctor is away; choose another"),
    (f"NOT {IS_WORTH_ROUTING_SQL}", Refused, "doctor_id", "that doctor may not be sent it; choose another"),
)
FIND_OBSTACLES = text(f"""
    SELECT {", ".join(condition for condition, *_ in OBSTACLES)} FROM (SELECT) AS one
    LEFT JOIN mednet.questions AS q ON q.id = :question LEFT JOIN mednet.doctors AS d ON d.id = :doctor""")
ADD = text("""
    INSERT INTO mednet.routes (question_id, doctor_id, source, reason, referred_from, expires_at, rank)
    SELECT :question, :doctor, :source, :reason, :referred_from, now() + :lasting, coalesce(max(rank), 0) + 1
    FROM mednet.routes WHERE question_id = :question AND outcome IS NULL
    ON CONFLICT (doctor_id, question_id) WHERE outcome IS NULL DO UPDATE
    SET source = excluded.source, expires_at = excluded.expires_at,
        referred_from = coalesce(excluded.referred_from, routes.referred_from)
    RETURNING id""")
END = text("""
    UPDATE mednet.routes SET outcome = :outcome, ended_at = now()
    WHERE question_id = :question AND doctor_id = :doctor AND outcome IS NULL RETURNING id""")
EARLIER_REFERRAL = text("""
    SELECT max(r.id) FROM mednet.routes AS r JOIN mednet.routes AS own ON own.id = r.referred_from
    WHERE r.question_id = :question AND r.doctor_id = :doctor AND own.doctor_id = :referrer""")
ROUTES = text(f"""
    SELECT r.*, d.name, d.specialty, own.doctor_id AS referred_by, {ROUTE_SUBJECTS}
    FROM mednet.routes AS r JOIN mednet.doctors AS d ON d.id = r.doctor_id
    LEFT JOIN mednet.routes AS own ON own.id = r.referred_from
    WHERE r.question_id = :question ORDER BY r.outcome IS NOT NULL, r.id DESC""")


def routes_of(connection: Connection, question_id: str) -> list[dict[str, Any]]:
    """The open ones first, and then the newest. It first ends those that are over, as a sync would."""
    _require_question(connection, question_id)
    close_routes(connection, Scope(questions=[question_id]))
    rows = connection.execute(ROUTES, {"question": question_id})
    return [{**row._mapping, **route_reason(EXPERT_SENTENCES, row)} for row in rows]


def ask(
    connection: Connection, question_id: str, doctor_id: str, days: float, referrer: str | None
) -> dict[str, Any]:
    """Whatever the doctor's load. A route that is open already lasts anew. Gives it as `routes_of` does."""
    route_id = _add(connection, question_id, doctor_id, days, referrer)
    return next(route for route in routes_of(connection, question_id) if route["id"] == route_id)


def withdraw(connection: Connection, question_id: str, doctor_id: str) -> bool:
    """Whether the route was open. The model never asks that doctor this question again."""
    close_routes(connection, Scope(questions=[question_id]))
    return bool(
        connection.scalar(END, {"question": question_id, "doctor": doctor_id, "outcome": "withdrawn"})
    )


def list_routes(site: Site, question_id: str | None, doctor_id: str | None, only_open: bool) -> Iterator[Any]:
    """The newest first. It writes nothing, so it also works on a read-only Postgres."""
    r = routes.alias("r")
    columns = (literal_column(OUTCOME_SQL).label(name) if name == "outcome" else r.c[name] for name in LISTED)
    query = select(*columns).order_by(r.c.routed_at.desc(), r.c.question_id, r.c.rank)
    given = {"question_id": question_id, "doctor_id": doctor_id}
    query = query.filter_by(**{name: id for name, id in given.items() if id is not None})
    with site.engine.connect().execution_options(yield_per=5_000) as connection:
        yield from connection.execute(query.where(text(IS_OPEN_SQL)) if only_open else query)


def add_route(site: Site, question_id: str, doctor_id: str) -> None:
    try:
        with site.engine.begin() as connection:
            ask(connection, question_id, doctor_id, site.settings.route_days, None)
    except Refused as refusal:
        _, cause = refusal.args
        raise SiteError(f"Question {question_id!r} cannot be routed to {doctor_id!r}: {cause}.") from None


def withdraw_route(site: Site, question_id: str, doctor_id: str) -> None:
    with site.engine.begin() as connection:
        if not withdraw(connection, question_id, doctor_id):
            raise SiteError(
                f"Question {question_id!r} has no open route to {doctor_id!r}; "
                "`mednet routes list` shows those."
            )


def _add(connection: Connection, question_id: str, doctor_id: str, days: float, referrer: str | None) -> int:
    pair = {"question": question_id, "doctor": doctor_id}
    if referrer == doctor_id:
        raise Refused("referred_by", "a doctor cannot refer a question to themselves")
    close_routes(connection, Scope(questions=[question_id]))
    own_route = None
    if referrer:
        own_route = connection.scalar(END, pair | {"doctor": referrer, "outcome": "referred"})
        if not own_route:
            return _earlier_referral(connection, pair, referrer)
    _refuse_obstacle(connection, pair)
    source, reason = ("colleague", "referred") if referrer else ("editor", "editor")
    values = {"source": source, "reason": reason, "referred_from": own_route, "lasting": timedelta(days)}
    return connection.execute(ADD, pair | values).scalar_one()


def _earlier_referral(connection: Connection, pair: dict[str, str], referrer: str) -> int:
    """A refusal tells nothing of the colleague, or anyone could probe for an anonymous author unseen."""
    _require_question(connection, pair["question"])
    if not (route_id := connection.scalar(EARLIER_REFERRAL, pair | {"referrer": referrer})):
        raise Refused("referred_by", "that doctor has no open request for this question")
    return route_id


def _require_question(connection: Connection, question_id: str) -> None:
    if not connection.scalar(select(questions.c.id).filter_by(id=question_id)):
        raise NotFound("id", "there is no such question")


def _refuse_obstacle(connection: Connection, pair: dict[str, str]) -> None:
    found = connection.execute(FIND_OBSTACLES, pair).one()
    for holds, (_, refusal, field, cause) in zip(found, OBSTACLES, strict=True):
        if holds:
            raise refusal(field, cause)
