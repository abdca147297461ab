"""How lively a question was at any moment, from what had happened before it."""

import numpy as np

from ..data.relations import ANSWERED, DAY, VIEWED
from ..data.snapshot import Snapshot

HALF_LIVES = np.array([0.5, 3, 20, 150, 3650]) * DAY
WIDTH = 3 * len(HALF_LIVES) + 1


class Activity:
    """A question's age, and its views and answers as fading counts."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._born = snapshot.questions["created_at"].to_numpy()
        self._counts = [
            FadingCounts(edges["target"].to_numpy(), edges["first_at"].to_numpy(), snapshot.now)
            for edges in map(snapshot.evidence, (VIEWED, ANSWERED))
        ]

    def before(self, questions: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """Questions x `WIDTH`, each as of its own finite moment."""
        age = np.clip(moments - self._born[questions], 0, HALF_LIVES[-1])[:, None]
        counts = [np.log(each.before(questions, moments) + 0.1) / 2 for each in self._counts]
        return np.hstack([np.log(age / DAY + 0.1) / 3, np.exp2(-age / HALF_LIVES), *counts], dtype=np.float32)


def log_answer_rates(snapshot: Snapshot) -> np.ndarray:
    """How much each doctor has answered lately; a view counts for a tenth of an answer."""
    answers, views = (snapshot.matrix(relation, 60 * DAY).sum(1) for relation in (ANSWERED, VIEWED))
    return np.log(answers + views / 10 + 0.01, dtype=np.float32)


class FadingCounts:
    """Keeps the count at each event, so that the count at any moment is one search away."""

    SPAN = 2**32  # seconds: events longer ago than this, or undated, count as that old

    def __init__(self, nodes: np.ndarray, times: np.ndarray, now: float) -> None:
        self._start = np.floor(now) + 2 - self.SPAN
        self._keys = np.concatenate([[-1], np.sort(self._key(nodes, times))])
        self._counts = np.ones((len(self._keys), len(HALF_LIVES)), np.float32)
        gaps = np.diff(self._keys)
        first = np.diff(self._keys // self.SPAN) > 0
        for column, half_life in enumerate(HALF_LIVES):
            # count = 1 + previous count * 2^-gap, as a running sum of logarithms
            clock = np.where(first, 40, np.minimum(gaps * (np.log(2) / half_life), 40)).cumsum()
            self._counts[1:, column] = np.exp(np.logaddexp.accumulate(clock) - clock)

    def before(self, nodes: np.ndarray, moments: np.ndarray) -> np.ndarray:
        keys = self._key(nodes, moments)
        last = np.searchsorted(self._keys, keys) - 1
        own = self._keys[last] // self.SPAN == nodes
        elapsed = np.where(own, keys - self._keys[last], np.inf)
        return self._counts[last] * np.exp2(-elapsed[:, None] / HALF_LIVES)

    def _key(self, nodes: np.ndarray, times: np.ndarray) -> np.ndarray:
        seconds = np.clip(times - self._start, 0, self.SPAN - 1).astype(np.int64)
        return nodes.astype(np.int64) * self.SPAN + seconds
