"""An expert's requests: how many they have, how many they take, and what came of the earlier ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from ...etl.routes import IS_OPEN_SQL, OUTCOME_SQL, Scope, close_routes
from ...store.settings import Settings
from ..caps import read_caps
from .doctors import SIDE_PAGE_SIZE
from .paging import ONE_PAGE, TOTAL, ListPage, read_page

LOADS = text(f"""
    SELECT id, max_requests,
           (SELECT count(*) FROM mednet.routes AS r WHERE doctor_id = d.id AND {IS_OPEN_SQL})
    FROM mednet.doctors AS d WHERE id = ANY (:doctors)""")
REQUESTS = text(f"""
    SELECT question_id, title, routed_at, source, by_knowledge, {OUTCOME_SQL} AS outcome, {TOTAL}
    FROM mednet.routes AS r JOIN mednet.questions AS q ON q.id = question_id
    WHERE doctor_id = :doctor ORDER BY {IS_OPEN_SQL} DESC, r.id DESC {ONE_PAGE}""")
OUTCOMES = text(f"""
    SELECT coalesce({OUTCOME_SQL}, 'open') AS name, count(*) AS routes
    FROM mednet.routes AS r JOIN mednet.questions AS q ON q.id = question_id
    WHERE doctor_id = :doctor GROUP BY 1 ORDER BY 2 DESC, 1""")


class Load(NamedTuple):
    """One who `is_resting` has let several requests expire, and has a lower `cap` for now."""

    open_requests: int
    cap: int
    is_resting: bool


class RequestRecord(NamedTuple):
    requests: ListPage
    outcomes: list[Any]


def loads_of(connection: Connection, settings: Settings, doctor_ids: Sequence[str]) -> dict[str, Load]:
    caps, loads = read_caps(connection, settings), {}
    for id, own_cap, open_requests in connection.execute(LOADS, {"doctors": list(doctor_ids)}):
        cap = caps.own.get(id, caps.usual)
        loads[id] = Load(open_requests, cap, is_resting=cap < (caps.usual if own_cap is None else own_cap))
    return loads


def record_of(connection: Connection, doctor_id: str, number: int) -> RequestRecord:
    """It first ends the requests that are over, as a sync would."""
    close_routes(connection, Scope(doctors=[doctor_id]))
    return RequestRecord(
        read_page(connection, REQUESTS, number, SIDE_PAGE_SIZE, doctor=doctor_id),
        list(connection.execute(OUTCOMES, {"doctor": doctor_id})),
    )
