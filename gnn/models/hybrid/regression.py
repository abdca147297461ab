"""EASE (Steck 2019) as evidence: each question predicted from a doctor's others by ridge regression."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.adjacency import multiply, to_torch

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
        damped = readers[:, kept].multiply(readers.sum(1)[:, None] ** -0.25).tocsr()
        weights = _weights(damped, device) if len(kept) else torch.zeros(0, 0, device=device)
        return cls(profiles[:, kept], weights, torch.from_numpy(kept).to(device), len(counts))

    @property
    def empty(self) -> bool:
        return not len(self.kept)

    @property
    def flipped(self) -> Self:
        return replace(self, by_question=not self.by_question)

    def block(self, anchors: np.ndarray, device: torch.device) -> Tensor:
        if self.by_question:
            rows = torch.from_numpy(anchors).to(device)
            places = torch.searchsorted(self.kept, rows).clamp(max=len(self.kept) - 1)
            columns = self.weights[:, places] * (self.kept[places] == rows)
            return multiply(to_torch(self.profiles, device), columns).T.contiguous()
        values = multiply(to_torch(self.profiles[anchors], device), self.weights)
        block = values.new_zeros(len(anchors), self.questions)
        return block.scatter_(1, self.kept.expand_as(values), values)


def _weights(x: sp.csr_array, device: torch.device) -> Tensor:
    """-P / diag(P) off the diagonal, where P = (X'X + ridge)^-1, by inverting on the smaller side of X."""
    transposed = x.T.tocsr()
    doctors, questions = len(x.indptr) - 1, len(transposed.indptr) - 1
    gram = torch.from_numpy((x @ transposed if doctors < questions else transposed @ x).toarray()).to(device)
    gram.diagonal().add_(RIDGE * gram.trace() / questions)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram)).T.contiguous()
    if doctors < questions:  # P is then proportional to I - X'(XX' + ridge)^-1 X
        by_question = to_torch(transposed, device)
        inverse = multiply(by_question, multiply(by_question, inverse).T).neg_()
        inverse.diagonal().add_(1)
    return inverse.div_(-inverse.diagonal().clone()).fill_diagonal_(0)
