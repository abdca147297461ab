"""Where a question lies in the graph: its leading singular vectors among readers and topics.

Message passing cannot tell apart nodes that have the same categories. Positions can, and they are
derived, not learned: a doctor gets none, and a new question gets one from its readers and topics.
"""

import scipy.sparse as sp
import torch
from torch import Tensor

from ..algebra.subspace import Gram

ITERATIONS = 4
OVERSAMPLING = 1.25
SMALLEST_SQUARE = 1e-4  # of a singular value that is more than rounding
TOPIC_WEIGHT = 0.5  # of a reader
DAMPING = 2  # added to degrees, so that two nodes alone together do not take a whole direction


class Spectrum:
    """The degree-normalised matrix M of (doctors, then topics) x questions."""

    def __init__(self, views: sp.csr_array, topics: sp.csr_array, device: torch.device) -> None:
        links = sp.csr_array(sp.vstack([views, TOPIC_WEIGHT * topics.T], format="csr"))
        rows, columns = (sp.diags_array((links.sum(axis) + DAMPING) ** -0.5) for axis in (1, 0))
        self._gram = Gram(rows @ links @ columns, device)

    def basis(self, rank: int, seed: int) -> Tensor:
        """Questions x rank: V / s, where M = U s V'. Directions that M lacks are zero."""
        width = min(int(rank * OVERSAMPLING), self._gram.size)
        span = self._gram.leading_span(width, seed, ITERATIONS, power=2)
        squares, turn = torch.linalg.eigh(span.T @ self._gram.times(span))  # the smallest come first
        squares, turn = squares.flip(0)[:rank], turn.flip(1)[:, :rank]
        basis = span @ turn * torch.where(squares > SMALLEST_SQUARE, squares, torch.inf).rsqrt()
        return torch.nn.functional.pad(basis, (0, rank - basis.shape[1]))

    def positions(self, basis: Tensor) -> Tensor:
        """M'M times the basis, as unit rows: V s for the questions in it, and a fold-in for the others."""
        return torch.nn.functional.normalize(self._gram.times(basis.to(self._gram.device)), eps=1e-3)


def aligned(positions: Tensor, reference: Tensor) -> Tensor:
    """Rotate one table of positions onto another: singular vectors have no fixed sign or order."""
    left, _, right = torch.linalg.svd((positions.T @ reference).double())
    return positions @ (left @ right).float()
