"""EASE (Steck 2019) as evidence: each question predicted from a doctor's others by ridge regression."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.adjacency import multiply, to_torch
from ...algebra.ease import ease_weights
from ...algebra.rows import largest
from .neighbours import HEAVY_READER_DAMPING, NEIGHBOURS

MAX_INVERSE = 6000
MAX_QUESTIONS = 20_000  # when doctors are few; the weights then take 1.6 GB
MAX_QUESTIONS_OF_MANY = 4000
RIDGE = 5  # times the mean of the diagonal


class Weights(NamedTuple):
    """`among` is kept x kept questions. The others of all the `questions` get zero."""

    among: Tensor
    kept: Tensor
    questions: int

    @classmethod
    def fit(cls, readers: sp.csr_array, device: torch.device) -> Self:
        counts = readers.sum(0)
        limit = MAX_QUESTIONS if len(readers.indptr) <= MAX_INVERSE else MAX_QUESTIONS_OF_MANY
        kept = np.sort(np.argsort(-counts, kind="stable")[: min((counts > 1).sum(), limit)])
        damped = readers[:, kept].multiply(readers.sum(1)[:, None] ** -HEAVY_READER_DAMPING).tocsr()
        weights = torch.zeros(0, 0, device=device)
        if len(kept):
            mean_diagonal = float(damped.power(2).sum()) / len(kept)
            weights = ease_weights(damped, RIDGE * mean_diagonal, device)
        return cls(weights, torch.from_numpy(kept).to(device), len(counts))

    def places(self, questions: Tensor) -> tuple[Tensor, Tensor]:
        """Where each is among the kept ones, and whether it is."""
        places = torch.searchsorted(self.kept, questions).clamp(max=len(self.kept) - 1)
        return places, self.kept[places] == questions


@dataclass(frozen=True, eq=False)
class Regression:
    """`profiles` is doctors x kept questions."""

    profiles: sp.csr_array
    weights: Weights
    by_question: bool = False

    @property
    def empty(self) -> bool:
        return not len(self.weights.kept)

    @property
    def flipped(self) -> Self:
        return replace(self, by_question=not self.by_question)

    def block(self, anchors: np.ndarray, device: torch.device) -> Tensor:
        among, kept, questions = self.weights
        if self.by_question:
            places, is_kept = self.weights.places(torch.tensor(anchors, device=device))
            return multiply(to_torch(self.profiles, device), among[:, places] * is_kept).T.contiguous()
        values = multiply(to_torch(self.profiles[anchors], device), among)
        return values.new_zeros(len(anchors), questions).scatter_(1, kept.expand_as(values), values)

    def hops(self) -> tuple[sp.csr_array, sp.csr_array]:
        """Only through each question's largest weights."""
        among, kept, questions = self.weights
        values, places = largest(among, min(NEIGHBOURS, len(kept)))
        starts = np.arange(len(kept) + 1) * places.shape[1]
        parts = values.relu().flatten().cpu().numpy(), kept[places].flatten().cpu().numpy(), starts
        return self.profiles, sp.csr_array(parts, (len(kept), questions))

    def at(self, doctors: Tensor, questions: Tensor) -> Tensor:
        """Doctors x candidates x 1."""
        profiles = to_torch(self.profiles[doctors.cpu().numpy()], questions.device)
        places, is_kept = self.weights.places(questions)
        return (multiply(profiles, self.weights.among).gather(1, places) * is_kept)[..., None]
