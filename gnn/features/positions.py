"""Where a question lies in the graph: its leading singular vectors among readers and topics.

Message passing cannot tell apart nodes that have the same categories. Positions can, and they are
derived, not learned: a doctor gets none, and a new question gets one from its readers and topics.
"""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ..algebra.adjacency import multiply, to_torch

ITERATIONS = 4
OVERSAMPLING = 1.25
TOPIC_WEIGHT = 0.5  # of a reader
DAMPING = 2  # added to degrees, so that two nodes alone together do not take a whole direction


class Spectrum:
    """The degree-normalised matrix M of (doctors, then topics) x questions."""

    def __init__(self, views: sp.csr_array, topics: sp.csr_array, device: torch.device) -> None:
        links = sp.csr_array(sp.vstack([views, TOPIC_WEIGHT * topics.T], format="csr"))
        rows, columns = (sp.diags_array((links.sum(axis) + DAMPING) ** -0.5) for axis in (1, 0))
        matrix = sp.csr_array(rows @ links @ columns, dtype=np.float32)
        self._matrix, self._transposed = to_torch(matrix, device), to_torch(matrix.T.tocsr(), device)

    def basis(self, rank: int, seed: int) -> Tensor:
        """Questions x rank: V / s, by subspace iteration. Directions that M lacks are zero."""
        size, random = len(self._transposed), torch.Generator().manual_seed(seed)
        span = torch.randn(size, min(int(rank * OVERSAMPLING), size), generator=random)
        span = span.to(self._matrix.device)
        for _ in range(ITERATIONS):
            span = torch.linalg.qr(self._spread(self._spread(span))).Q
        squares, turn = torch.linalg.eigh(span.T @ self._spread(span))
        squares, turn = squares.flip(0)[:rank], turn.flip(1)[:, :rank]
        basis = span @ turn * torch.where(squares > 1e-4, squares, torch.inf).rsqrt()
        return torch.nn.functional.pad(basis, (0, rank - basis.shape[1]))

    def positions(self, basis: Tensor) -> Tensor:
        """M'M times the basis, as unit rows: V s for the questions in it, and a fold-in for the others."""
        return torch.nn.functional.normalize(self._spread(basis.to(self._matrix.device)), eps=1e-3)

    def _spread(self, x: Tensor) -> Tensor:
        return multiply(self._transposed, multiply(self._matrix, x))


def aligned(positions: Tensor, reference: Tensor) -> Tensor:
    """Rotate one table of positions onto another: singular vectors have no fixed sign or order."""
    left, _, right = torch.linalg.svd((positions.T @ reference).double())
    return positions @ (left @ right).float()
