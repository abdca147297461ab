"""Which doctors and questions are due."""

import numpy as np
import torch

from ..algebra.rows import chunks
from ..data.relations import ANSWERED, DAY, VIEWED
from ..data.snapshot import Snapshot
from .recommender import Recommender

RECENT_DAYS = 30


def last_seen(snapshot: Snapshot) -> np.ndarray:
    """When each doctor last read anything, or else joined."""
    views, seen = snapshot.edges[VIEWED], snapshot.doctors["joined_at"].to_numpy().copy()
    np.maximum.at(seen, views["source"].to_numpy(), views["last_at"].to_numpy())
    return seen


def by_recency(snapshot: Snapshot) -> np.ndarray:
    """All doctors, those most likely to look soon first."""
    return np.argsort(-last_seen(snapshot), kind="stable")


@torch.no_grad()
def likely_readers(recommender: Recommender, questions: np.ndarray, limit: int) -> np.ndarray:
    """The recently active doctors; if there are more than `limit`, those likeliest to read the questions."""
    snapshot = recommender.snapshot
    questions = questions[recommender.rules.questions["view"][questions]]
    active = np.flatnonzero(last_seen(snapshot) >= snapshot.now - RECENT_DAYS * DAY)
    if not len(questions) or len(active) <= limit:
        return active if len(questions) else active[:0]
    parts = chunks(questions, len(snapshot.doctors))
    best = [recommender.scorer.score_experts("view", rows, active).amax(0) for rows in parts]
    return active[torch.stack(best).amax(0).topk(limit).indices.cpu().numpy()]


def unanswered(recommender: Recommender, days: float) -> np.ndarray:
    """The open questions of the last `days` that have no answer."""
    snapshot = recommender.snapshot
    waiting = snapshot.questions["created_at"].to_numpy() >= snapshot.now - days * DAY
    waiting[snapshot.edges[ANSWERED]["target"].to_numpy()] = False
    return np.flatnonzero(waiting & recommender.rules.questions["answer"])
