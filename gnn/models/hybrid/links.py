"""Three ways to hold a number for every doctor-question pair without storing them all.

Each works from either side. *Anchors* are the nodes whose lists are wanted, and `others` has a row of
candidates for each of them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.adjacency import to_torch


@dataclass(frozen=True, eq=False)
class TwoHops:
    """Weighted paths of two hops: doctors x middle nodes, then middle nodes x questions.

    `middle` is the type of those nodes, if a reason may name one.
    """

    first: sp.csr_array
    second: sp.csr_array
    middle: str | None = None

    @property
    def empty(self) -> bool:
        return not (self.first.nnz and self.second.nnz)

    @cached_property
    def flipped(self) -> "TwoHops":
        return TwoHops(self.second.T.tocsr(), self.first.T.tocsr(), self.middle)

    def block(self, anchors: np.ndarray, device: torch.device) -> Tensor:
        """Anchors x all nodes of the other side."""
        first = self.first[anchors]
        if device.type != "cpu":
            return (to_torch(first, device) @ to_torch(self.second, device)).to_dense()
        # Laying the second hops end to end, for `toarray` to add up, is thrice as fast as a sparse product.
        steps = self.second[first.indices]
        weights = steps.data * np.repeat(first.data, np.diff(steps.indptr))
        shape = len(anchors), self.second.shape[1]  # pyright: ignore[reportOptionalSubscript]
        return torch.from_numpy(
            sp.csr_array((weights, steps.indices, steps.indptr[first.indptr]), shape).toarray()
        )

    def strongest_middles(self, doctors: np.ndarray, questions: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """For each pair, the usable middle node that adds most to it, or -1."""
        shared = sp.csr_array(self.first[doctors].multiply(self._by_question[questions]))
        weights = shared.data * usable[shared.indices]
        pairs = np.repeat(np.arange(len(doctors)), np.diff(shared.indptr))
        best, middles = np.zeros(len(doctors), weights.dtype), np.full(len(doctors), -1)
        np.maximum.at(best, pairs, weights)
        winners = (weights == best[pairs]) & (weights > 0)
        middles[pairs[winners]] = shared.indices[winners]
        return middles

    @cached_property
    def _by_question(self) -> sp.csr_array:
        return self.second.T.tocsr()


@dataclass(frozen=True, eq=False)
class Table:
    """A value for each group of doctors and each question."""

    groups: Tensor
    values: Tensor
    by_question: bool = False

    @property
    def empty(self) -> bool:
        return len(self.values) == 1

    @property
    def flipped(self) -> "Table":
        return Table(self.groups, self.values, not self.by_question)

    def block(self, anchors: np.ndarray, device: torch.device) -> Tensor:
        rows = torch.from_numpy(anchors).to(device)
        return self.values.T[rows][:, self.groups] if self.by_question else self.values[self.groups[rows]]

    def at(self, anchors: Tensor, others: Tensor) -> Tensor:
        doctors, questions = (others, anchors[:, None]) if self.by_question else (anchors[:, None], others)
        return self.values[self.groups[doctors], questions][..., None]


@dataclass(frozen=True, eq=False)
class Similarity:
    """Cosines in one space: doctors x profiles x width, against questions x 1 x width."""

    first: Tensor
    second: Tensor

    @property
    def flipped(self) -> "Similarity":
        return Similarity(self.second, self.first)

    def at(self, anchors: Tensor, others: Tensor) -> Tensor:
        """Anchors x candidates x profiles."""
        candidates = self.second.index_select(0, others.flatten()).view(len(anchors), -1, self.first.shape[2])
        return torch.bmm(self.first[anchors], candidates.mT).mT.reshape(*others.shape, -1)
