"""Matrix factorisation for implicit feedback, by alternating least squares."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from ..algebra.adjacency import multiply, to_torch
from ..data.relations import VIEWED
from ..data.snapshot import Snapshot
from ..models.base import Context, ModelConfig
from .product import Product
from .tuned import Baseline, Choices, Solver

GRADIENT_STEPS = 3


class IalsConfig(ModelConfig):
    factors: Choices[PositiveInt] = (128, 32)
    ridge: Choices[PositiveFloat] = (30, 10, 100)
    confidence: Choices[PositiveFloat] = (20,)
    iterations: PositiveInt = 8


class Ials(Baseline):
    """Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets" (2008).

    Minimises the sum over all pairs of w (viewed - d.q)^2, plus `ridge` times the squared factors,
    where w is `confidence` for a viewed pair and 1 otherwise.
    """

    Config = IalsConfig

    def fit(self, snapshot: Snapshot, context: Context) -> None:
        super().fit(snapshot, context)
        self.learned["seed"] = context.seed

    def solver(self, snapshot: Snapshot, context: Context) -> Solver:
        views, device = snapshot.matrix(VIEWED), context.device
        read, readers = to_torch(views, device), to_torch(views.T.tocsr(), device)

        def solve(factors: int, ridge: float, confidence: float) -> Product:
            random = torch.Generator().manual_seed(self.learned.get("seed", context.seed))
            doctors = torch.zeros(len(read), factors, device=device)
            questions = torch.randn(len(readers), factors, generator=random).to(device) * 0.1
            questions *= (readers.crow_indices().diff() > 0)[:, None]
            for _ in range(self.config.iterations):
                _improve(doctors, questions, read, ridge, confidence)
                _improve(questions, doctors, readers, ridge, confidence)
            return Product(doctors, questions.T, device=device)

        return solve


def _improve(own: Tensor, other: Tensor, links: Tensor, ridge: float, confidence: float) -> None:
    """A few conjugate gradient steps, in place, on the least squares problems of all rows at once."""
    gram = other.T @ other + ridge * torch.eye(other.shape[1], device=other.device)

    def system(x: Tensor) -> Tensor:
        extra = torch.sparse.sampled_addmm(links, x, other.T, beta=0, alpha=confidence - 1)
        return multiply(extra, other).addmm_(x, gram)

    residual = multiply(links, other).mul_(confidence).sub_(system(own))
    direction, error = residual.clone(), _dot(residual, residual)
    for _ in range(GRADIENT_STEPS):
        image = system(direction)
        length = error / _dot(direction, image)
        own.addcmul_(length, direction)
        residual.addcmul_(length, image, value=-1)
        error, previous = _dot(residual, residual), error
        direction.mul_(error / previous).add_(residual)


def _dot(left: Tensor, right: Tensor) -> Tensor:
    """Row by row; never zero, so that a row that is already solved stays where it is."""
    return torch.einsum("ij,ij->i", left, right).clamp_(min=1e-20)[:, None]
