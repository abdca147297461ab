"""Names as numbers, so that a saved model finds its rows in any snapshot and holds no text."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def keys_of(names: Iterable[str]) -> np.ndarray:
    return pd.util.hash_array(np.array(list(names), dtype=object)).view(np.int64)


def rows_of(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where each key is in `known`, or -1."""
    return pd.Index(known).get_indexer(pd.Index(keys))
