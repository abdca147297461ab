"""A model bound to a snapshot, with this site's list sizes and what only its Postgres knows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..gnn.data.anonymity import Anonymity
from ..gnn.data.relations import Task
from ..gnn.data.snapshot import Snapshot
from ..gnn.ranking.contest import ContestedRecommender
from ..gnn.ranking.lists import ListOptions
from ..gnn.ranking.live import LiveRecommender
from ..gnn.ranking.recommender import Recommender
from ..gnn.ranking.trained import TrainedModel
from ..store.experiments import Experiment
from ..store.models import challenger_of, context_of, model_of
from ..store.releases import Release
from ..store.site import Site
from .anonymity import anonymity_of, read_anonymous
from .impressions import passed_over
from .own_words import read_own_words


def recommender_of(site: Site, trained: TrainedModel, snapshot: Snapshot, **options: Any) -> Recommender:
    """`options` replace those of `ListOptions` that the site gives."""
    chosen = _options(site, snapshot, options)
    anonymous, cohort_basis = read_anonymous(site)
    anonymity = anonymity_of(anonymous, *cohort_basis)
    recommender = Recommender(trained, snapshot, context_of(site), chosen, anonymity)
    # A model that cannot rank fails here, before anything is written.
    if len(snapshot.doctors) and len(snapshot.questions):
        recommender.top("view", np.arange(1))
    return recommender


def live_recommender_of(
    site: Site,
    release: Release,
    experiment: Experiment | None,
    snapshot: Snapshot,
    anonymity: Anonymity,
    **options: Any,
) -> LiveRecommender:
    trained, chosen = model_of(site, release), _options(site, snapshot, {"visit": True} | options)
    setting = snapshot, context_of(site), chosen, anonymity
    # An experiment is about visits, and no stored list is mixed.
    if experiment is None or not chosen.visit or (experiment.is_interleaved and not chosen.private):
        return LiveRecommender(trained, *setting)
    challenger = LiveRecommender(challenger_of(site, experiment), *setting)
    return ContestedRecommender(trained, *setting).against(challenger, experiment.assignment)


def _options(site: Site, snapshot: Snapshot, chosen: dict[str, Any]) -> ListOptions:
    settings = site.settings
    sizes: dict[Task, int] = {"view": settings.view_list_size, "answer": settings.answer_list_size}
    now = snapshot.now  # the snapshot itself must not be kept

    def passes(doctor_ids: Sequence[str]) -> list[Any]:
        with site.engine.connect() as connection:
            return passed_over(connection, now, doctor_ids)

    options = ListOptions(sizes, settings.topic_share, passes=passes, own_words=partial(read_own_words, site))
    return replace(options, **chosen)
