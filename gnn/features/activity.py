"""How lively a question was at any moment, from what had happened before it."""

import numpy as np

from ..data.fading import CountHistory, fade
from ..data.relations import ANSWERED, DAY, VIEWED
from ..data.snapshot import Snapshot

HALF_LIVES = [days * DAY for days in (0.5, 3, 20, 150, 3650)]
WIDTH = 3 * len(HALF_LIVES) + 1
LOG_FLOOR = 0.1
AGE_SCALE, COUNT_SCALE = 3, 2  # bring the logarithms to about the size of the other inputs


class Activity:
    """A question's age, and its views and answers as fading counts."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._born = snapshot.questions["created_at"].to_numpy()
        self._counts = [
            CountHistory(edges["target"].to_numpy(), edges["first_at"].to_numpy(), snapshot.now, HALF_LIVES)
            for edges in map(snapshot.evidence, (VIEWED, ANSWERED))
        ]

    def before(self, questions: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """Questions x `WIDTH`, each as of its own finite moment."""
        age = np.clip(moments - self._born[questions], 0, HALF_LIVES[-1])[:, None]
        log_age = np.log(age / DAY + LOG_FLOOR) / AGE_SCALE
        freshness = [fade(age, half_life) for half_life in HALF_LIVES]
        counts = [np.log(each.before(questions, moments) + LOG_FLOOR) / COUNT_SCALE for each in self._counts]
        return np.hstack([log_age, *freshness, *counts], dtype=np.float32)


def log_answer_rates(snapshot: Snapshot) -> np.ndarray:
    """How much each doctor has answered lately; a view counts for a tenth of an answer."""
    answers, views = (snapshot.matrix(relation, 60 * DAY).sum(1) for relation in (ANSWERED, VIEWED))
    return np.log(answers + views / 10 + 0.01, dtype=np.float32)
