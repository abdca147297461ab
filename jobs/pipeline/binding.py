"""A site's settings and secrets, put in the terms of the models."""

import pandas as pd
from sqlalchemy import select

from ...gnn.data.snapshot import Snapshot
from ...gnn.devices import choose_device
from ...gnn.models.base import Context
from ...gnn.models.storage import TrainedModel
from ...gnn.ranking.recommender import ListOptions, Recommender
from ...schema.tables import questions
from ..site import Site


def context_of(site: Site) -> Context:
    settings = site.settings
    device = choose_device(settings.device)
    return Context(device, settings.seed, settings.horizon_days, site.progress, site.home / "cache")


def recommender_of(site: Site, trained: TrainedModel, snapshot: Snapshot) -> Recommender:
    settings = site.settings
    sizes = ListOptions(
        {"view": settings.view_list_size, "answer": settings.answer_list_size}, settings.topic_share
    )
    return Recommender(trained, snapshot, context_of(site), sizes, barred=_anonymous_authors(site))


def _anonymous_authors(site: Site) -> pd.DataFrame:
    """Only Postgres knows them, and ranking must not send a doctor their own question."""
    query = select(questions.c.author_id, questions.c.id).where(
        questions.c.is_anonymous, questions.c.author_id.is_not(None)
    )
    with site.engine.connect() as connection:
        return pd.DataFrame(connection.execute(query).all(), columns=["doctor_id", "question_id"])
