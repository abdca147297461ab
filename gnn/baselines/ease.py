"""EASE: each question's readers as a ridge regression on the readers of all the others."""

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from ..algebra.adjacency import multiply, to_torch
from ..algebra.rows import chunks
from ..data.relations import DAY, VIEWED
from ..data.snapshot import Snapshot
from ..errors import GnnError
from ..models.base import Context, ModelConfig
from .product import Product
from .tuned import Baseline, Choices, Solver


class EaseConfig(ModelConfig):
    ridge: Choices[PositiveFloat] = (100, 30, 500)
    max_questions: PositiveInt = 20_000


class Ease(Baseline):
    """Steck, "Embarrassingly Shallow Autoencoders for Sparse Data" (2019).

    With X the doctors x questions views and P = (X'X + ridge I)^-1, scores are X W, where
    W[i,j] = -P[i,j] / P[j,j] and the diagonal is zero. W is dense, so it covers the `max_questions`
    that were read most lately.
    """

    Config = EaseConfig

    def solver(self, snapshot: Snapshot, context: Context) -> Solver:
        views, device = snapshot.matrix(VIEWED), context.device
        liveliest = np.argsort(-snapshot.matrix(VIEWED, 90 * DAY).sum(0), kind="stable")
        kept = np.sort(liveliest[views.sum(0)[liveliest] > 0][: self.config.max_questions])
        history = views[:, kept]
        read = history[np.diff(history.indptr) > 0]
        placement = sp.csr_array(sp.eye_array(len(liveliest)), dtype=np.float32)[kept]
        return lambda ridge: Product(history, weights(read, ridge, device), placement, device=device)


def weights(views: sp.csr_array, ridge: float, device: torch.device) -> Tensor:
    """W, by inverting a matrix the size of the smaller side."""
    readers = views.T.tocsr()
    if len(views.indptr) < len(readers.indptr):
        # Woodbury: ridge P = I - X'(XX' + ridge I)^-1 X
        left = to_torch(readers, device)
        precision = multiply(left, multiply(left, _ridge_inverse(views, ridge, device)).T).neg_()
        precision.diagonal().add_(1)
    else:
        precision = _ridge_inverse(readers, ridge, device)
    precision /= -precision.diagonal()
    precision.diagonal().zero_()
    return precision


def _ridge_inverse(matrix: sp.csr_array, ridge: float, device: torch.device) -> Tensor:
    """(M M' + ridge I)^-1"""
    size, transposed = len(matrix.indptr) - 1, matrix.T.tocsr()
    gram = torch.empty(size, size, device=device)
    for rows in chunks(np.arange(size), size):
        gram[rows] = torch.from_numpy((matrix[rows] @ transposed).toarray()).to(device)
    gram.diagonal().add_(ridge)
    factor, failed = torch.linalg.cholesky_ex(gram)
    if failed:
        raise GnnError(f"ease cannot be solved with ridge={ridge:g}; choose a larger ridge")
    del gram
    return torch.cholesky_inverse(factor).T  # symmetric, and LAPACK's columns are then contiguous rows
