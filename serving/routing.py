"""Ask experts to answer the questions that nobody has answered."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pandas as pd

from ..etl.routes import answered_by_nobody, close_routes, invited_experts, record_routes, route_history
from ..gnn.ranking.recommender import Recommender
from ..gnn.ranking.routing import Demand, Offers
from ..store.site import Site
from ..store.sync import sync_site
from .knowledge.offers import OfferMaker

OLD_QUESTIONS = 300  # that one refresh or update routes


def route_questions(site: Site, recommender: Recommender, release: int) -> int:
    """Specialists are found first and under no lock, since that is slow."""

    def plan(demand: Demand) -> pd.DataFrame:
        return demand.plan(recommender, *demand.questions(recommender.snapshot))

    demand = read_demand(site, with_old=True)
    offers = OfferMaker(site, is_patient=True).offers(demand, demand.waiting_ids(recommender.snapshot))
    return add_routes(site, plan, release, offers)


def read_demand(site: Site, with_old: bool) -> Demand:
    """It first ends the routes that are over."""
    settings = site.settings
    wanted, cap, days = settings.experts_per_question, settings.open_requests_cap, settings.route_days
    with site.locks.holding("graph"), site.engine.begin() as connection:
        close_routes(connection)
        history, answered = route_history(connection), answered_by_nobody(connection)
        invited = invited_experts(connection)
    return Demand(history, wanted, cap, days, OLD_QUESTIONS * with_old, answered, invited)


def add_routes(site: Site, plan: Callable[[Demand], pd.DataFrame], release: int, offers: Offers) -> int:
    """To the questions of the `offers`. Returns how many routes were added; those that are open stay."""
    with site.locks.holding("live"):  # or two jobs could each fill a doctor's cap
        routes = plan(replace(read_demand(site, with_old=True), offers=offers))
        now = datetime.now(UTC)
        expires_at = now + timedelta(days=site.settings.route_days)
        with site.locks.holding("graph"):
            with site.engine.begin() as connection:
                added = record_routes(
                    connection, routes, release=release, routed_at=now, expires_at=expires_at
                )
            sync_site(site, sweep=False)
    return added
