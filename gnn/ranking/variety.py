"""A limit on how much of a list one topic may fill."""

import math

import numpy as np
import scipy.sparse as sp

from .top import Top

DEPTH = 5  # how many lists' worth of questions to choose from


def vary(top: Top, topics: sp.csr_array, k: int, share: float) -> Top:
    """Walk down each row, passing over a question once any of its topics has had its share of `k`.

    `topics` is questions x topics. A list that would end short is filled with what was passed over.
    """
    limit, rows = max(math.floor(share * k + 1e-9), 1), len(top.indexes)
    used = np.zeros((rows, topics.shape[1]), np.int16)  # pyright: ignore[reportOptionalSubscript]
    taken = np.zeros(top.indexes.shape, bool)
    for place, questions in enumerate(top.indexes.T):
        row, topic = topics[questions].nonzero()
        full = np.bincount(row, used[row, topic] >= limit, rows) > 0
        taken[:, place] = ~full & (questions >= 0)
        used[row, topic] += taken[row, place]
    chosen = np.sort(np.argsort(~taken, axis=1, kind="stable")[:, :k])
    return Top(*(np.take_along_axis(part, chosen, 1) for part in top))
