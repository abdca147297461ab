"""What a follower and an update both write: lists, the site-wide one, related questions and routes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ..etl.publish import publish_lists, publish_site_list
from ..gnn.ranking.live import LiveRecommender
from ..store.site import Site
from .related import write_related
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

    def related(self, question_ids: Sequence[str]) -> None:
        """Of these questions, and then of those most like them, in whose lists they may now belong."""
        site, graph = self.site, self.recommender.graph
        if len(questions := graph.rows("question", question_ids)):
            relatedness, snapshot = self.recommender.relatedness(site.settings.text_encoder), graph.part()
            reached = write_related(site, relatedness, snapshot, questions) - set(question_ids)
            write_related(site, relatedness, snapshot, graph.rows("question", sorted(reached)))

    def routes(self, old: bool = False) -> int:
        return add_routes(self.site, self.recommender.routes, self.release, old)
