"""Which doctors are likely to come soon."""

import numpy as np

from ..data.fading import MOST_HALVINGS
from ..data.relations import ASKED, DAY, HOUR, VIEWED
from ..data.snapshot import Snapshot
from ..features.fast_state import FadingCounts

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
