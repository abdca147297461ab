"""Sorting millions of indexes."""

import numpy as np


def stable_order(indexes: np.ndarray) -> np.ndarray:
    """As a stable `argsort`, and several times as fast, since NumPy vectorises only a plain sort."""
    keys = indexes.astype(np.int64) << 32 | np.arange(len(indexes))
    keys.sort()
    return keys.astype(np.int32)
