"""Sorting millions of events."""

import numpy as np


def stable_order(indexes: np.ndarray) -> np.ndarray:
    """As a stable `argsort`, and several times as fast, since NumPy vectorises only a plain sort."""
    keys = indexes.astype(np.int64) << 32 | np.arange(len(indexes))
    keys.sort()
    return keys.astype(np.int32)


def order_of_times(times: np.ndarray) -> np.ndarray:
    """Stable too."""
    order = np.argsort(times)
    ranks = np.cumsum(np.diff(times[order], prepend=0) != 0)
    return np.sort(ranks << 32 | order).astype(np.int32)
