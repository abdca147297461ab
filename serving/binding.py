"""A model bound to a snapshot, with this site's list sizes and what only its Postgres knows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, select

from ..gnn.data.relations import Task
from ..gnn.data.snapshot import Snapshot
from ..gnn.ranking.contest import ContestedRecommender
from ..gnn.ranking.live import LiveRecommender
from ..gnn.ranking.recommender import ListOptions, Recommender
from ..gnn.ranking.trained import TrainedModel
from ..schema.tables import questions
from ..store.experiments import Experiment
from ..store.models import challenger_of, context_of, model_of
from ..store.releases import Release
from ..store.site import Site
from .impressions import passed_over


def recommender_of(site: Site, trained: TrainedModel, snapshot: Snapshot, **options: Any) -> Recommender:
    """`options` replace those of `ListOptions` that the site gives."""
    chosen = _options(site, snapshot, options)
    recommender = Recommender(trained, snapshot, context_of(site), chosen, _barred(site))
    # A model that cannot rank fails here, before anything is written.
    if len(snapshot.doctors) and len(snapshot.questions):
        recommender.top("view", np.arange(1))
    return recommender


def live_recommender_of(
    site: Site,
    release: Release,
    experiment: Experiment | None,
    snapshot: Snapshot,
    growing: bool = True,
    **options: Any,
) -> LiveRecommender:
    trained, chosen = model_of(site, release), _options(site, snapshot, options)
    setting = snapshot, context_of(site), chosen, _barred(site), growing
    if experiment is None or (experiment.is_interleaved and not chosen.private):  # no stored list is mixed
        return LiveRecommender(trained, *setting)
    challenger = LiveRecommender(challenger_of(site, experiment), *setting)
    return ContestedRecommender(trained, *setting).against(challenger, experiment.assignment)


def anonymous_authors(connection: Connection) -> pd.DataFrame:
    """Only Postgres knows them, and ranking must not send a doctor their own question."""
    query = select(questions.c.author_id, questions.c.id).where(
        questions.c.is_anonymous, questions.c.author_id.is_not(None)
    )
    return pd.DataFrame(connection.execute(query).all(), columns=["doctor_id", "question_id"])


def _barred(site: Site) -> pd.DataFrame:
    with site.engine.connect() as connection:
        return anonymous_authors(connection)


def _options(site: Site, snapshot: Snapshot, chosen: dict[str, Any]) -> ListOptions:
    settings = site.settings
    sizes: dict[Task, int] = {"view": settings.view_list_size, "answer": settings.answer_list_size}
    now = snapshot.now  # the snapshot itself must not be kept

    def passes(doctor_ids: Sequence[str]) -> list[Any]:
        with site.engine.connect() as connection:
            return passed_over(connection, now, doctor_ids)

    return replace(ListOptions(sizes, settings.topic_share, passes=passes), **chosen)
