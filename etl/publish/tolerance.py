"""When a stored list is close enough to the new one to be left alone."""

import numpy as np
import pandas as pd

from .entries import TASK_NAMES, Entries, owners

DRIFT = 5  # scores move with each calibration, and matter less than the order: they get this much more room
LEAST_GAIN = 1e-12  # so that lists whose scores are all zero are still told apart


class Comparison:
    """Some doctors' stored lists beside their fresh ones. Results have a value for each list."""

    def __init__(self, stored: Entries, fresh: Entries, doctors: int) -> None:
        self._stored, self._fresh, self._lists = stored, fresh, doctors * len(TASK_NAMES)
        # For each stored entry, the fresh one of the same list and question, or -1.
        lists, questions = np.r_[fresh.list, stored.list], np.r_[fresh.question, stored.question]
        pairs = pd.factorize(pd.factorize(questions)[0] * self._lists + lists)[0]
        places = np.full(len(pairs), -1)
        places[pairs[: len(fresh.list)]] = np.arange(len(fresh.list))
        self._match = places[pairs[len(fresh.list) :]]
        self.dropped = self._match < 0  # this and the next have a value for each stored entry
        self.lost_reason = self._differs("reason") | self._differs("reason_id")

    def changed(self, tolerance: float) -> np.ndarray:
        """With the fresh scores as gains, and none for a question that has dropped out, a list stays if

        - it has as many questions;
        - its DCG is within `tolerance` of the fresh list's, as a share of that; and
        - the sum of its own scores is within a factor of `1 + 5 * tolerance` of the fresh list's.

        At zero tolerance it stays only if every entry is the same.
        """
        stored, fresh = self._stored, self._fresh
        resized = self._sum(stored, None) != self._sum(fresh, None)
        if not tolerance:
            return resized | self.reads_differently() | self.holding(self._differs("score"))
        gains = fresh.score + LEAST_GAIN
        dcg = self._sum(fresh, gains / np.log2(1 + fresh.rank))
        stored_dcg = self._sum(stored, np.append(gains, 0)[self._match] / np.log2(1 + stored.rank))
        low, high = np.sort([self._sum(stored, stored.score), self._sum(fresh, fresh.score)], axis=0)
        return resized | (abs(stored_dcg - dcg) > tolerance * dcg) | (high > (1 + DRIFT * tolerance) * low)

    def reads_differently(self) -> np.ndarray:
        """Whether anything but the scores differs: a question, its rank or its reason."""
        is_new = ~np.isin(np.arange(len(self._fresh.list)), self._match)
        return self.holding(self.lost_reason | self._differs("rank")) | (self._sum(self._fresh, is_new) > 0)

    def holding(self, stored_entries: np.ndarray) -> np.ndarray:
        return self._sum(self._stored, stored_entries) > 0

    def _differs(self, column: str) -> np.ndarray:
        stored, fresh = getattr(self._stored, column), getattr(self._fresh, column)
        return self.dropped | (stored != np.append(fresh, 0)[self._match])

    def _sum(self, entries: Entries, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(entries.list, values, self._lists)


def changed_lists(stored: pd.DataFrame, fresh: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """The `doctor_id` and `task` of each list that has changed, between two frames with `LIST_COLUMNS`."""
    ids = list({*stored["doctor_id"], *fresh["doctor_id"]})
    comparison = Comparison(Entries.of_frame(stored, ids), Entries.of_frame(fresh, ids), len(ids))
    doctors, tasks = owners(np.flatnonzero(comparison.changed(tolerance)), ids)
    return pd.DataFrame({"doctor_id": doctors, "task": tasks})
