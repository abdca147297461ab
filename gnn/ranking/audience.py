"""Which doctors and questions are due."""

import numpy as np
import torch

from ..algebra.rows import chunks
from ..data.fading import MOST_HALVINGS
from ..data.relations import ANSWERED, ASKED, DAY, HOUR, VIEWED
from ..data.snapshot import Snapshot
from ..features.fast_state import FadingCounts
from .recommender import Recommender

RECENT_DAYS = 30
READERS_SHARE = 0.3  # of an update's room, the most that goes to the readers of new questions
VISIT_HALF_LIVES = (HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY)


def last_seen(snapshot: Snapshot) -> np.ndarray:
    """When each doctor last read anything, or else joined."""
    views, seen = snapshot.edges[VIEWED], snapshot.doctors["joined_at"].to_numpy().copy()
    np.maximum.at(seen, views["source"].to_numpy(), views["last_at"].to_numpy())
    return seen


def by_recency(snapshot: Snapshot) -> np.ndarray:
    """All doctors, those most likely to look soon first."""
    return np.argsort(-last_seen(snapshot), kind="stable")


class VisitRates:
    """How likely each doctor is to come soon, up to a factor. Joining and asking count as visits.

    Each half-life gives a rate of events, and the short ones stand for recency. The root keeps one long
    sitting from outweighing a habit.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._counts = FadingCounts(len(snapshot.doctors), VISIT_HALF_LIVES)
        self.redo(np.arange(len(snapshot.doctors)), snapshot)

    def redo(self, doctors: np.ndarray, part: Snapshot) -> None:
        """`part` has just these doctors, with all their edges."""
        views, asked = part.evidence(VIEWED), part.evidence(ASKED)
        returns = views[(views["last_at"] > views["first_at"]) & (views["last_at"] <= part.now)]
        rows = np.concatenate([np.arange(len(doctors)), views["source"], returns["source"], asked["source"]])
        times = [part.doctors["joined_at"], views["first_at"], returns["last_at"], asked["first_at"]]
        self._counts.clear(doctors)
        self._counts.add(doctors[rows], np.concatenate(times).clip(min=0))

    def at(self, now: float) -> np.ndarray:
        half_lives = np.array(VISIT_HALF_LIVES)[:, None]
        logs = self._counts.logs - np.maximum(now, self._counts.latest) / half_lives
        return (np.exp2(logs.clip(min=-MOST_HALVINGS) / 2) / np.sqrt(half_lives)).sum(0)


def visit_rates(snapshot: Snapshot) -> np.ndarray:
    return VisitRates(snapshot).at(snapshot.now)


def audience(recommender: Recommender, changed: np.ndarray, questions: np.ndarray, budget: int) -> np.ndarray:
    """Whom an update rescores, in order: all the `changed` doctors and then, up to `budget` in all, the
    likeliest readers of the new `questions` and the likeliest visitors.
    """
    visitors = np.argsort(-visit_rates(recommender.snapshot), kind="stable")
    visitors = visitors[recommender.rules.served[visitors]]
    is_changed = np.isin(visitors, changed)
    first, others = visitors[is_changed], visitors[~is_changed]
    room = max(budget - len(first), 0)
    if len(others) > room:
        readers = likely_readers(recommender, questions, others, int(room * READERS_SHARE))
        others = np.concatenate([readers, others[~np.isin(others, readers)]])[:room]
    return np.concatenate([first, others])


@torch.no_grad()
def likely_readers(
    recommender: Recommender, questions: np.ndarray, doctors: np.ndarray, limit: int
) -> np.ndarray:
    """Of those `doctors` who were active lately, the `limit` likeliest to read any of the questions."""
    snapshot = recommender.snapshot
    questions = questions[recommender.rules.questions["view"][questions]]
    active = doctors[last_seen(snapshot)[doctors] >= snapshot.now - RECENT_DAYS * DAY]
    if not (len(questions) and len(active) and limit):
        return active[:0]
    parts = chunks(questions, len(snapshot.doctors))
    best = [recommender.scorer.score_experts("view", rows, active).amax(0) for rows in parts]
    return active[torch.stack(best).amax(0).topk(min(limit, len(active))).indices.cpu().numpy()]


def unanswered(recommender: Recommender, days: float) -> np.ndarray:
    """The open questions of the last `days` that have no answer."""
    snapshot = recommender.snapshot
    waiting = snapshot.questions["created_at"].to_numpy() >= snapshot.now - days * DAY
    waiting[snapshot.edges[ANSWERED]["target"].to_numpy()] = False
    return np.flatnonzero(waiting & recommender.rules.questions["answer"])
