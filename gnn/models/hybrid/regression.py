"""EASE (Steck 2019) as evidence: each question predicted from a doctor's others by ridge regression."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.adjacency import multiply, to_torch
from ...algebra.ease import ease_weights
from .neighbours import HEAVY_READER_DAMPING

MAX_INVERSE = 6000
MAX_QUESTIONS = 20_000  # when doctors are few; the weights then take 1.6 GB
MAX_QUESTIONS_OF_MANY = 4000
RIDGE = 5  # times the mean of the diagonal


@dataclass(frozen=True, eq=False)
class Regression:
    """`profiles` is doctors x kept questions, and `weights` kept x kept; the other questions get zero."""

    profiles: sp.csr_array
    weights: Tensor
    kept: Tensor
    questions: int
    by_question: bool = False

    @classmethod
    def fit(cls, readers: sp.csr_array, profiles: sp.csr_array, device: torch.device) -> Self:
        counts = readers.sum(0)
        limit = MAX_QUESTIONS if len(readers.indptr) <= MAX_INVERSE else MAX_QUESTIONS_OF_MANY
        kept = np.sort(np.argsort(-counts, kind="stable")[: min((counts > 1).sum(), limit)])
        damped = readers[:, kept].multiply(readers.sum(1)[:, None] ** -HEAVY_READER_DAMPING).tocsr()
        weights = torch.zeros(0, 0, device=device)
        if len(kept):
            mean_diagonal = float(damped.power(2).sum()) / len(kept)
            weights = ease_weights(damped, RIDGE * mean_diagonal, device)
        return cls(profiles[:, kept], weights, torch.from_numpy(kept).to(device), len(counts))

    @property
    def empty(self) -> bool:
        return not len(self.kept)

    @property
    def flipped(self) -> Self:
        return replace(self, by_question=not self.by_question)

    def block(self, anchors: np.ndarray, device: torch.device) -> Tensor:
        if self.by_question:
            rows = torch.tensor(anchors, device=device)
            places = torch.searchsorted(self.kept, rows).clamp(max=len(self.kept) - 1)
            columns = self.weights[:, places] * (self.kept[places] == rows)
            return multiply(to_torch(self.profiles, device), columns).T.contiguous()
        values = multiply(to_torch(self.profiles[anchors], device), self.weights)
        block = values.new_zeros(len(anchors), self.questions)
        return block.scatter_(1, self.kept.expand_as(values), values)
