"""Random draws over whole arrays, and the site's clock. Times are days since the site opened."""

from dataclasses import dataclass

import numpy as np

LAST_DAY = np.datetime64("2026-06-01T00:00:00")
# By each of these hours (UTC), this share of a day's activity is over: nights in America are quiet.
_HOURS = np.array([0, 4, 11, 14, 22, 24]) / 24
_SHARE_OVER = np.array([0, 0.17, 0.22, 0.38, 0.9, 1])


@dataclass(frozen=True)
class Size:
    doctors: int
    questions: int
    publications: int
    viewed_pairs: int
    days: int
    end: np.datetime64 = LAST_DAY

    @classmethod
    def at(cls, scale: float) -> "Size":
        """A small site gets more than its share of questions and a shorter life, to stay lively."""
        questions = round(max(20_000 * scale, 6_000 * scale**0.5))
        days = min(max(questions // 3, 120), 1095)
        return cls(round(254_000 * scale), questions, round(1e6 * scale), round(5.6e6 * scale), days)

    def timestamps(self, times: np.ndarray) -> np.ndarray:
        """Calendar times in the same order, crowded into waking hours."""
        day, part = np.divmod(times, 1)
        seconds = (day - self.days + np.interp(part, _SHARE_OVER, _HOURS)) * 86_400
        return self.end + np.floor(seconds).astype("timedelta64[s]")


class Pools:
    """Members sorted into numbered groups, to be drawn in proportion to their weights."""

    def __init__(self, groups: np.ndarray, weights: np.ndarray) -> None:
        """`groups` has a row for each member, with a column for each group that it is in."""
        groups = groups.reshape(len(weights), -1)
        order = np.argsort(groups.ravel(), kind="stable")
        self._groups = groups.ravel()[order]
        self._members = order // groups.shape[1]
        self._weight_before = np.concatenate([[0], np.cumsum(weights[self._members])])

    def draw(self, rng: np.random.Generator, groups: np.ndarray) -> np.ndarray:
        """One member of each of `groups`; an empty group borrows from its neighbour."""
        bounds = self._weight_before[np.searchsorted(self._groups, np.arange(groups.max(initial=0) + 2))]
        places = np.searchsorted(self._weight_before, rng.uniform(bounds[groups], bounds[groups + 1]))
        return self._members[np.clip(places - 1, 0, len(self._members) - 1)]


def weighted(rng: np.random.Generator, weights: np.ndarray, count: int) -> np.ndarray:
    return rng.choice(len(weights), count, p=weights / weights.sum())


def labels(rng: np.random.Generator, shares: dict[str, float], count: int) -> np.ndarray:
    return np.array(list(shares))[weighted(rng, np.array(list(shares.values())), count)]
