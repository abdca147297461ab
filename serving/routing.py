"""Ask experts to answer the questions that nobody has answered."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import pandas as pd
from sqlalchemy import Connection, text

from ..etl.routes import ROUTE_ENDS
from ..etl.rules import IS_WORTH_ROUTING_SQL
from ..gnn.data.lists import EXPERT_COLUMNS
from ..gnn.ranking.recommender import Recommender
from ..gnn.ranking.routing import Demand, Offers
from ..store.site import Site
from ..store.sync import sync_site
from .demand import read_demand
from .knowledge.offers import OfferMaker

FLAGS = ("by_knowledge", "is_old")
COLUMNS = (*EXPERT_COLUMNS, *FLAGS, "release", "routed_at", "expires_at")
# An editor may have withdrawn a doctor while the routes were being planned.
ADD = text(f"""
    INSERT INTO mednet.routes ({", ".join(COLUMNS)})
    SELECT {", ".join(f"r.{name}" for name in COLUMNS)}
    FROM json_populate_recordset(NULL::mednet.routes, :rows) AS r {ROUTE_ENDS}
    WHERE {IS_WORTH_ROUTING_SQL} AND NOT EXISTS (
        SELECT FROM mednet.routes WHERE question_id = q.id AND doctor_id = d.id AND outcome <> 'closed')
    ON CONFLICT DO NOTHING""")


def route_questions(site: Site, recommender: Recommender, release: int) -> int:
    """Specialists are found first and under no lock, since that is slow."""

    def plan(demand: Demand) -> pd.DataFrame:
        return demand.plan(recommender, *demand.questions(recommender.snapshot, recommender.rules))

    demand = read_demand(site)
    waiting = demand.waiting_ids(recommender.snapshot, recommender.rules)
    offers = OfferMaker(site, is_patient=True).offers(demand, waiting)
    return add_routes(site, plan, release, offers)


def add_routes(site: Site, plan: Callable[[Demand], pd.DataFrame], release: int, offers: Offers) -> int:
    """To the questions of the `offers`. Returns how many routes were added; those that are open stay."""
    with site.locks.holding("live"):  # or two jobs could each fill a doctor's cap
        routes = plan(replace(read_demand(site), offers=offers))
        now = datetime.now(UTC)
        expires_at = now + timedelta(days=site.settings.route_days)
        with site.engine.begin() as connection:
            added = record_routes(connection, routes, release=release, routed_at=now, expires_at=expires_at)
        sync_site(site, sweep=False)
    return added


def record_routes(connection: Connection, rows: pd.DataFrame, **shared: Any) -> int:
    """`shared` is the release and both times. One that is open already, or would have ended, is left out."""
    flags = {name: rows.get(name, False) for name in FLAGS}
    rows = rows.loc[:, EXPERT_COLUMNS].assign(**flags, **shared)
    as_json = rows.to_json(None, orient="records", date_format="iso", date_unit="us")
    return connection.execute(ADD, {"rows": as_json}).rowcount
