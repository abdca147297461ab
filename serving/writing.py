"""What a follower and an update both write: lists for the visit, the site-wide list, and routes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ..etl.publish import publish_lists, publish_site_list
from ..gnn.ranking.live import LiveRecommender
from ..store.site import Site
from .routing import add_routes


@dataclass(frozen=True)
class Writer:
    """`recommender` has the model of `release`, and the graph as the sync of `as_of` left it."""

    site: Site
    recommender: LiveRecommender
    release: int
    as_of: datetime

    def lists(self, doctor_ids: Sequence[str]) -> int:
        """Gives the number of lists that had changed."""
        site, tolerance = self.site, self.site.settings.publish_tolerance
        site.locks.require("live")
        batches = self.recommender.lists(list(doctor_ids))
        # These are about to be read, so any new order counts. Scores fade with every minute, and need not.
        return publish_lists(
            site.graph, batches, self.release, tolerance, site.progress, exact_order=True, as_of=self.as_of
        ).written

    def site_list(self) -> None:
        publish_site_list(self.site.graph, self.recommender.site_list(), self.release, self.as_of)

    def routes(self) -> int:
        return add_routes(self.site, self.recommender.routes, self.release)
