"""Fading counts: an event weighs 1 when it happens, and half as much after each half-life."""

from collections.abc import Sequence

import numpy as np

MOST_HALVINGS = 60  # further on, float32 weights turn denormal, which is very slow


def fade(ages: np.ndarray, half_life: float) -> np.ndarray:
    """The weight of each event. Ages are in the half-life's unit, and may be infinite."""
    return np.exp2(-np.maximum(ages, 0) / half_life) if np.isfinite(half_life) else np.ones_like(ages)


def fading_counts(nodes: np.ndarray, ages: np.ndarray, half_lives: Sequence[float], size: int) -> np.ndarray:
    """Half-lives x nodes: the summed weights of each node's events, now."""
    nodes = nodes.astype(np.intp)
    weights = (fade(np.minimum(ages, MOST_HALVINGS * half_life), half_life) for half_life in half_lives)
    return np.stack([np.bincount(nodes, each, size) for each in weights])


class CountHistory:
    """The same counts as they stood at any moment. It keeps them at each event, so one is a search away."""

    SPAN = 2**32  # seconds: events longer ago than this, or undated, count as that old
    FORGOTTEN = 40  # a decay of e^-40 leaves nothing of a count

    def __init__(self, nodes: np.ndarray, times: np.ndarray, now: float, half_lives: Sequence[float]) -> None:
        self._start, self._half_lives = np.floor(now) + 2 - self.SPAN, half_lives
        self._keys = np.concatenate([[-1], np.sort(self._key(nodes, times))])
        self._counts = np.ones((len(self._keys), len(half_lives)), np.float32)
        gaps = np.diff(self._keys)
        is_nodes_first = np.diff(self._keys // self.SPAN) > 0
        for column, half_life in enumerate(half_lives):
            # count = 1 + previous count * 2^-gap, as a running sum of logarithms
            steps = np.minimum(gaps * (np.log(2) / half_life), self.FORGOTTEN)
            clock = np.where(is_nodes_first, self.FORGOTTEN, steps).cumsum()
            self._counts[1:, column] = np.exp(np.logaddexp.accumulate(clock) - clock)

    def before(self, nodes: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """Nodes x half-lives, each just before its own moment."""
        keys = self._key(nodes, moments)
        last = np.searchsorted(self._keys, keys) - 1
        is_own = self._keys[last] // self.SPAN == nodes
        elapsed = np.where(is_own, keys - self._keys[last], np.inf)
        return self._counts[last] * np.column_stack([fade(elapsed, each) for each in self._half_lives])

    def _key(self, nodes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """One number that sorts by node, and then by time."""
        seconds = np.clip(times - self._start, 0, self.SPAN - 1).astype(np.int64)
        return nodes.astype(np.int64) * self.SPAN + seconds
