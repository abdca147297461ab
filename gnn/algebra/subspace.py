"""The leading right singular directions of a sparse matrix M, by subspace iteration."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .adjacency import multiply, to_torch


class Gram:
    """M'M, columns x columns, which is applied and never formed."""

    def __init__(self, matrix: sp.sparray, device: torch.device) -> None:
        rows = sp.csr_array(matrix, dtype=np.float32)
        self._matrix, self._transposed = to_torch(rows, device), to_torch(rows.T.tocsr(), device)
        self.size, self.device = len(self._transposed), device

    def times(self, x: Tensor) -> Tensor:
        return multiply(self._transposed, multiply(self._matrix, x))

    def leading_span(self, width: int, seed: int, iterations: int, power: int = 1) -> Tensor:
        """Columns x up to `width`, orthonormal. An iteration multiplies `power` times before its QR step."""
        random = torch.Generator().manual_seed(seed)
        span = torch.randn(self.size, width, generator=random).to(self.device)
        for _ in range(iterations):
            for _ in range(power):
                span = self.times(span)
            span = torch.linalg.qr(span).Q
        return span
