"""The likeliest answerers of any question, from the live model and the newest data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..gnn.data.snapshot import Snapshot
from ..store.errors import SiteError
from ..store.models import model_of
from ..store.releases import require_live_release
from ..store.site import Site
from ..store.snapshots import catch_up
from .binding import recommender_of
from .feeds import doctor_names, sentences
from .wording import EXPERT_SENTENCES


def find_experts(site: Site, question_ids: list[str], k: int) -> list[tuple[Any, ...]]:
    """Each row has the question, the doctor, their rank, score and name, and the reason in words."""
    release, snapshot = require_live_release(site), catch_up(site).snapshot
    questions = question_rows(snapshot, question_ids)
    rows = recommender_of(site, model_of(site, release), snapshot).experts(questions, k)
    names = doctor_names(site.graph, rows["doctor_id"].unique().tolist())
    reasons = sentences(site.graph, rows[["reason", "reason_id"]].to_numpy().tolist(), EXPERT_SENTENCES)
    ranked = rows[["question_id", "doctor_id", "rank", "score"]].itertuples(index=False)
    return [(*row, names.get(row[1]), reason) for row, reason in zip(ranked, reasons, strict=True)]


def question_rows(snapshot: Snapshot, question_ids: Sequence[str]) -> np.ndarray:
    ids = pd.Index(question_ids).unique()
    questions = snapshot.questions.index.get_indexer(ids)
    if (questions < 0).any():
        raise SiteError(f"There is no question {ids[questions < 0][0]!r}; check the id, or import it first.")
    return questions
