"""Ask experts to answer the recent questions that nobody has answered."""

from datetime import UTC, datetime, timedelta

import numpy as np

from ..etl.routes import close_routes, open_routes, write_routes
from ..gnn.ranking.audience import unanswered
from ..gnn.ranking.recommender import Recommender
from ..gnn.ranking.routing import assign
from ..store.site import Site

DEPTHS = (50, 300)  # experts considered for each question, at least and at most


def route_questions(site: Site, recommender: Recommender, release: int) -> int:
    """Returns how many routes were added; those that are open stay."""
    site.locks.require("lists")
    settings, now = site.settings, datetime.now(UTC)
    wanted, cap = settings.experts_per_question, settings.open_requests_cap
    close_routes(site.graph, now)
    existing = open_routes(site.graph)
    questions = unanswered(recommender, settings.route_days)
    routed = existing["question_id"].value_counts()
    ids = recommender.snapshot.questions.index[questions]
    questions = questions[routed.reindex(ids, fill_value=0).to_numpy() < wanted]
    if not (len(questions) and cap):
        return 0
    # The same few doctors top many lists, so look deep enough to find room for every request.
    depth = int(np.clip(2 * (len(questions) * wanted + len(existing)) / cap, *DEPTHS))
    routes = assign(recommender.experts(questions, max(depth, wanted)), existing, wanted, cap)
    write_routes(site.graph, routes, release, now, now + timedelta(days=settings.route_days))
    return len(routes)
