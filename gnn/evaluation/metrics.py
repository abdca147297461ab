"""Ranking metrics. `hits` is cases x ranks, and `wanted` counts each case's right answers."""

import numpy as np

DRAWS = 1_000_000  # that the bootstrap holds at a time


def precision(hits: np.ndarray, wanted: np.ndarray, k: int) -> np.ndarray:
    return hits[:, :k].sum(1) / k


def recall(hits: np.ndarray, wanted: np.ndarray, k: int) -> np.ndarray:
    return hits[:, :k].sum(1) / wanted


def ndcg(hits: np.ndarray, wanted: np.ndarray, k: int) -> np.ndarray:
    gains = 1 / np.log2(np.arange(k) + 2)
    hits = hits[:, :k]
    return hits @ gains[: hits.shape[1]] / gains.cumsum()[np.minimum(wanted, k) - 1]


def mrr(hits: np.ndarray, wanted: np.ndarray, k: int) -> np.ndarray:
    hits = hits[:, :k]
    return hits.any(1) / (hits.argmax(1) + 1)


METRICS = {"precision": precision, "recall": recall, "ndcg": ndcg, "mrr": mrr}


def coverage(lists: np.ndarray, catalogue: int) -> float:
    """The share of the catalogue that is in any list; -1 is padding."""
    return len(np.unique(lists[lists >= 0])) / max(catalogue, 1)


def personalisation(lists: np.ndarray) -> float:
    """One less the share of entries that two lists have in common, on average over all pairs of lists."""
    counts = np.bincount(lists[lists >= 0]).astype(float)
    if len(lists) < 2 or not counts.any():
        return 0.0
    return float(1 - counts @ (counts - 1) / (counts.sum() * (len(lists) - 1)))


def interval(
    values: np.ndarray, seed: int = 0, level: float = 0.95, rounds: int = 400
) -> tuple[float, float]:
    """A bootstrap interval of the mean."""
    random = np.random.default_rng(seed)
    blocks = np.array_split(range(rounds), min(rounds, rounds * len(values) // DRAWS + 1))
    draws = (random.integers(len(values), size=(len(block), len(values))) for block in blocks)
    means = np.concatenate([values[drawn].mean(1) for drawn in draws])
    low, high = np.quantile(means, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)
