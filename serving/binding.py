"""A model bound to a snapshot, with this site's list sizes and what only its Postgres knows."""

import numpy as np
import pandas as pd
from sqlalchemy import select

from ..gnn.data.snapshot import Snapshot
from ..gnn.ranking.live import LiveRecommender
from ..gnn.ranking.recommender import ListOptions, Recommender
from ..gnn.ranking.trained import TrainedModel
from ..schema.tables import questions
from ..store.models import context_of, model_of
from ..store.releases import Release
from ..store.site import Site


def recommender_of(site: Site, trained: TrainedModel, snapshot: Snapshot) -> Recommender:
    recommender = Recommender(trained, snapshot, context_of(site), _options(site), anonymous_authors(site))
    # A model that cannot rank fails here, before anything is written.
    if len(snapshot.doctors) and len(snapshot.questions):
        recommender.top("view", np.arange(1))
    return recommender


def live_recommender_of(
    site: Site, release: Release, snapshot: Snapshot, growing: bool = True
) -> LiveRecommender:
    trained, barred = model_of(site, release), anonymous_authors(site)
    return LiveRecommender(trained, snapshot, context_of(site), _options(site), barred, growing)


def anonymous_authors(site: Site) -> pd.DataFrame:
    """Only Postgres knows them, and ranking must not send a doctor their own question."""
    query = select(questions.c.author_id, questions.c.id).where(
        questions.c.is_anonymous, questions.c.author_id.is_not(None)
    )
    with site.engine.connect() as connection:
        return pd.DataFrame(connection.execute(query).all(), columns=["doctor_id", "question_id"])


def _options(site: Site) -> ListOptions:
    settings = site.settings
    return ListOptions(
        {"view": settings.view_list_size, "answer": settings.answer_list_size}, settings.topic_share
    )
