"""Questions like those that a doctor has read: by their readers, or by their words."""

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from ..algebra.rows import chunks, dense_product
from ..data.relations import DAY, VIEWED
from ..data.snapshot import Snapshot
from ..features.text import tfidf
from ..models.base import Context, ModelConfig
from .product import Product
from .tuned import Baseline, Choices, Solver

PRUNING_SHRINK = 10


class ItemKnnConfig(ModelConfig):
    shrink: Choices[NonNegativeFloat] = (10, 2, 50)
    half_life_days: Choices[PositiveFloat] = (3650, 14)
    neighbours: PositiveInt = 500
    max_history: PositiveInt = 300


class TextConfig(ModelConfig):
    half_life_days: Choices[PositiveFloat] = (3650, 90, 7)


class ItemKnn(Baseline):
    """Sums, over a doctor's fading history, the similarity c(i,j) / (sqrt(c(i) c(j)) + shrink).

    c counts readers. Each question keeps its nearest `neighbours`, and only a doctor's last `max_history`
    views are paired, since the cost grows with the square of a history's length.
    """

    Config = ItemKnnConfig

    def solver(self, snapshot: Snapshot, context: Context) -> Solver:
        views = _latest_views(snapshot, self.config.max_history)
        norms = np.sqrt(np.maximum(views.sum(0), 1))
        shared = _shared_readers(views, norms, self.config.neighbours, context.device)
        scale = np.repeat(norms, np.diff(shared.indptr)) * norms[shared.indices]

        def solve(shrink: float, half_life_days: float) -> Product:
            weights = shared.data / (scale + np.float32(shrink))
            similar = sp.csr_array((weights, shared.indices, shared.indptr), shape=shared.shape)
            return Product(snapshot.matrix(VIEWED, half_life_days * DAY), similar, device=context.device)

        return solve


class TextSimilarity(Baseline):
    """Sums, over a doctor's fading history, the cosine of TF-IDF vectors."""

    Config = TextConfig

    def solver(self, snapshot: Snapshot, context: Context) -> Solver:
        words = tfidf(snapshot)
        questions = words.T.tocsr()

        def solve(half_life_days: float) -> Product:
            history = snapshot.matrix(VIEWED, half_life_days * DAY)
            return Product(history, words, questions, device=context.device)

        return solve


def _latest_views(snapshot: Snapshot, limit: int) -> sp.csr_array:
    edges = snapshot.evidence(VIEWED)
    heavy = np.bincount(edges["source"])[edges["source"]] > limit
    keep = ~heavy
    keep[heavy] = edges[heavy].groupby("source")["first_at"].rank(method="first", ascending=False) <= limit
    pairs = edges["source"].to_numpy()[keep], edges["target"].to_numpy()[keep]
    shape = len(snapshot.doctors), len(snapshot.questions)
    return sp.csr_array((np.ones(keep.sum(), np.float32), pairs), shape=shape)


def _shared_readers(views: sp.csr_array, norms: np.ndarray, k: int, device: torch.device) -> sp.csr_array:
    """Questions x questions: how many doctors read both, for the k nearest others in each row."""
    readers, size = views.T.tocsr(), len(norms)
    k, norm = min(k, size), torch.tensor(norms, device=device)
    counts, columns = np.zeros((size, k), np.float32), np.zeros((size, k), np.int32)
    for rows in chunks(np.flatnonzero(np.diff(readers.indptr)), size):
        block = dense_product(readers[rows], views)
        block[np.arange(len(rows)), rows] = 0
        both = torch.from_numpy(block).to(device)
        scale = torch.outer(norm[rows], norm).add_(PRUNING_SHRINK)
        nearest = torch.div(both, scale, out=scale).topk(k, sorted=False).indices
        counts[rows], columns[rows] = both.gather(1, nearest).cpu().numpy(), nearest.cpu().numpy()
    shared = sp.csr_array((counts.ravel(), columns.ravel(), np.arange(size + 1) * k), shape=(size, size))
    shared.eliminate_zeros()
    return shared
