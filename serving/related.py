"""Related questions, for the commands and as edges."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..etl.publish.related import publish_related
from ..gnn.data.progress import Progress
from ..gnn.ranking.live import LiveRecommender
from ..gnn.ranking.related import Relatedness
from ..gnn.state.state import State, state_of
from ..store.encoders import encoder_of
from ..store.site import Site
from ..store.snapshots import catch_up
from .experts import question_rows

STORED = 10  # edges from each question


def find_related(site: Site, question_ids: Sequence[str], k: int) -> list[tuple[Any, ...]]:
    """Rows of a question, a related one, its rank, its score and its title."""
    snapshot = catch_up(site).snapshot
    questions, titles = question_rows(snapshot, question_ids), snapshot.questions["title"]
    lists = Relatedness(state_of(snapshot), encoder_of(site.settings)).lists(questions, k)
    return [(*row, titles[row[1]]) for _, rows in lists for row in rows.itertuples(index=False)]


def write_related(site: Site, state: State, progress: Progress) -> None:
    """Of every question."""
    if count := state.questions.count:
        lists = Relatedness(state, encoder_of(site.settings)).lists(np.arange(count), STORED)
        for ids, found in progress(lists, "Relating questions"):
            publish_related(site.graph, ids, found)


def publish_related_lists(site: Site, recommender: LiveRecommender, question_ids: Sequence[str]) -> None:
    """Of these questions, and then of those most like them, in whose lists they may now belong."""
    reached = set[str]()
    for ids, found in recommender.related_lists(question_ids, STORED):
        publish_related(site.graph, ids, found)
        reached.update(found["related_id"])
    for ids, found in recommender.related_lists(sorted(reached - set(question_ids)), STORED):
        publish_related(site.graph, ids, found)
