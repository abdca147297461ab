"""Ask experts to answer the recent questions that nobody has answered."""

from datetime import UTC, datetime, timedelta

from ..etl.routes import close_routes, open_routes, write_routes
from ..gnn.ranking.audience import unanswered
from ..gnn.ranking.recommender import Recommender
from ..gnn.ranking.routing import plan_routes
from ..store.site import Site


def route_questions(site: Site, recommender: Recommender, release: int) -> int:
    """Returns how many routes were added; those that are open stay."""
    settings, now = site.settings, datetime.now(UTC)
    wanted, cap = settings.experts_per_question, settings.open_requests_cap
    with site.locks.holding("live"):  # or two jobs could each fill a doctor's cap
        close_routes(site.graph, now)
        questions = unanswered(recommender, settings.route_days)
        routes = plan_routes(recommender, questions, open_routes(site.graph), wanted, cap)
        write_routes(site.graph, routes, release, now, now + timedelta(days=settings.route_days))
    return len(routes)
