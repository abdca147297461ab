"""Ask experts to answer the recent questions that nobody has answered."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import pandas as pd

from ..etl.routes import close_routes, open_routes, write_routes
from ..gnn.ranking.recommender import Recommender
from ..gnn.ranking.routing import plan_routes, unanswered
from ..store.site import Site

# From the open routes, the experts for each question, each doctor's cap and the days, to the routes to add.
Plan = Callable[[pd.DataFrame, int, int, float], pd.DataFrame]


def route_questions(site: Site, recommender: Recommender, release: int) -> int:
    def plan(existing: pd.DataFrame, per_question: int, cap: int, days: float) -> pd.DataFrame:
        return plan_routes(recommender, unanswered(recommender.snapshot, days), existing, per_question, cap)

    return add_routes(site, plan, release)


def add_routes(site: Site, plan: Plan, release: int) -> int:
    """Returns how many routes were added; those that are open stay."""
    settings, now = site.settings, datetime.now(UTC)
    wanted, cap, days = settings.experts_per_question, settings.open_requests_cap, settings.route_days
    with site.locks.holding("live"):  # or two jobs could each fill a doctor's cap
        close_routes(site.graph, now)
        routes = plan(open_routes(site.graph), wanted, cap, days)
        write_routes(site.graph, routes, release, now, now + timedelta(days=days))
    return len(routes)
