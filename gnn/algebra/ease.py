"""The closed form of EASE (Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019)."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ..errors import GnnError
from .adjacency import multiply, to_torch
from .rows import chunks


def ease_weights(x: sp.csr_array, ridge: float, device: torch.device) -> Tensor:
    """Columns x columns: each column of X as a ridge regression on all the others.

    With P = (X'X + ridge I)^-1, W[i,j] = -P[i,j] / P[j,j], and the diagonal is zero. The matrix that is
    inverted is as wide as the smaller side of X.
    """
    transposed = x.T.tocsr()
    if len(x.indptr) < len(transposed.indptr):
        # Woodbury: ridge P = I - X'(XX' + ridge I)^-1 X. The factor `ridge` cancels below.
        left = to_torch(transposed, device)
        precision = multiply(left, multiply(left, _ridge_inverse(x, ridge, device)).T).neg_()
        precision.diagonal().add_(1)
    else:
        precision = _ridge_inverse(transposed, ridge, device)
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
