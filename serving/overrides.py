"""The record of routes as an editor reads and overrules it."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from sqlalchemy import select, text

from ..etl.routes import close_routes
from ..etl.rules import IS_ANSWERED_SQL, IS_WORTH_ROUTING_SQL, is_open_sql
from ..schema.tables import routes
from ..store.errors import SiteError
from ..store.site import Site
from ..store.sync import sync_site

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

# A refusal for the doctor's sake gives no cause, which might be that they asked the question anonymously.
OBSTACLE = text(f"""
    SELECT CASE
        WHEN q.id IS NULL THEN 'there is no such question; check its id'
        WHEN d.id IS NULL THEN 'there is no such doctor; check their id'
        WHEN NOT ({is_open_sql("answer")}) THEN 'it is closed, hidden or blocked; open it first'
        WHEN {IS_ANSWERED_SQL} THEN 'it has an answer, and a route ends with that'
        WHEN NOT {IS_WORTH_ROUTING_SQL} THEN 'that doctor may not be sent it; choose another' END
    FROM (SELECT) AS one
    LEFT JOIN mednet.questions AS q ON q.id = :question LEFT JOIN mednet.doctors AS d ON d.id = :doctor""")
ADD = text("""
    INSERT INTO mednet.routes (question_id, doctor_id, source, expires_at, rank, reason)
    SELECT :question, :doctor, 'editor', now() + :lasting, coalesce(max(rank), 0) + 1, 'editor'
    FROM mednet.routes WHERE question_id = :question AND outcome IS NULL
    ON CONFLICT (doctor_id, question_id) WHERE outcome IS NULL
    DO UPDATE SET source = 'editor', expires_at = excluded.expires_at""")
WITHDRAW = text("""
    UPDATE mednet.routes SET outcome = 'withdrawn', ended_at = now()
    WHERE question_id = :question AND doctor_id = :doctor AND outcome IS NULL""")


def list_routes(site: Site, question_id: str | None, doctor_id: str | None, only_open: bool) -> Iterator[Any]:
    """The newest first."""
    query = select(*routes.c[LISTED]).order_by(routes.c.routed_at.desc(), routes.c.question_id, routes.c.rank)
    given = {"question_id": question_id, "doctor_id": doctor_id}
    query = query.filter_by(**{name: id for name, id in given.items() if id is not None})
    with site.engine.connect().execution_options(yield_per=5_000) as connection:
        yield from connection.execute(query.where(routes.c.outcome.is_(None)) if only_open else query)


def add_route(site: Site, question_id: str, doctor_id: str) -> None:
    """Whatever the doctor's load. A route that is open already becomes the editor's, and lasts anew."""
    values = {
        "question": question_id,
        "doctor": doctor_id,
        "lasting": timedelta(days=site.settings.route_days),
    }
    with site.locks.holding("graph"):
        with site.engine.begin() as connection:
            if obstacle := connection.scalar(OBSTACLE, values):
                raise SiteError(f"Question {question_id!r} cannot be routed to {doctor_id!r}: {obstacle}.")
            close_routes(connection, ([], [question_id]))
            connection.execute(ADD, values)
        sync_site(site)


def withdraw_route(site: Site, question_id: str, doctor_id: str) -> None:
    """The model never asks that doctor this question again."""
    with site.locks.holding("graph"):
        with site.engine.begin() as connection:
            close_routes(connection, ([], [question_id]))
            if not connection.execute(WITHDRAW, {"question": question_id, "doctor": doctor_id}).rowcount:
                raise SiteError(
                    f"Question {question_id!r} has no open route to {doctor_id!r}; "
                    "`mednet routes list` shows those."
                )
        sync_site(site)
