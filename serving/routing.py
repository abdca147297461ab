"""Ask experts to answer the questions that nobody has answered."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import pandas as pd

from ..etl.routes import answered_by_nobody, close_routes, record_routes, route_history
from ..gnn.ranking.recommender import Recommender
from ..gnn.ranking.routing import Demand
from ..store.site import Site
from ..store.sync import sync_site

OLD_QUESTIONS = 300  # that one refresh or update routes


def route_questions(site: Site, recommender: Recommender, release: int) -> int:
    return add_routes(
        site, lambda demand: demand.plan(recommender, *demand.questions(recommender.snapshot)), release
    )


def add_routes(site: Site, plan: Callable[[Demand], pd.DataFrame], release: int, old: bool = True) -> int:
    """Returns how many routes were added; those that are open stay."""
    settings = site.settings
    wanted, cap, days = settings.experts_per_question, settings.open_requests_cap, settings.route_days
    with site.locks.holding("live"):  # or two jobs could each fill a doctor's cap
        with site.locks.holding("graph"), site.engine.begin() as connection:
            close_routes(connection)
            history, answered = route_history(connection), answered_by_nobody(connection)
        routes = plan(Demand(history, wanted, cap, days, OLD_QUESTIONS * old, answered))
        now = datetime.now(UTC)
        with site.locks.holding("graph"):
            with site.engine.begin() as connection:
                added = record_routes(
                    connection, routes, release=release, routed_at=now, expires_at=now + timedelta(days=days)
                )
            sync_site(site, sweep=False)
    return added
