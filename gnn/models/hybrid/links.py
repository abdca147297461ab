"""Three ways to hold a number for every doctor-question pair without storing them all.

Each works from either side. *Anchors* are the nodes whose lists are wanted, and `others` has a row of
candidates for each of them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.adjacency import to_torch
from ...algebra.rows import looked_up
from ...data.patch import pair_codes


class Paths(NamedTuple):
    pairs: np.ndarray
    middles: np.ndarray
    weights: np.ndarray


class Matrix:
    """A sparse matrix that is read by rows and by columns. The other form is made when it is needed."""

    def __init__(self, given: sp.sparray) -> None:
        self.given = cast(sp.csr_array | sp.csc_array, given)

    @cached_property
    def rows(self) -> sp.csr_array:
        return sp.csr_array(self.given, dtype=np.float32)

    @cached_property
    def columns(self) -> sp.csr_array:
        return sp.csr_array(self.given.T, dtype=np.float32)

    def without(self, rows: np.ndarray) -> "Matrix":
        """With those rows emptied. It takes over this one's memory."""
        given = self.given
        given.data[np.isin(given.indices if given.format == "csc" else _rows_of(given), rows)] = 0
        given.eliminate_zeros()
        return Matrix(given)


@dataclass(frozen=True, eq=False)
class TwoHops:
    """Weighted paths of two hops: doctors x middle nodes, then middle nodes x questions.

    `middle` is the type of those nodes, if a reason may name one.
    """

    first: Matrix
    second: Matrix
    middle: str | None = None
    by_question: bool = False

    @property
    def empty(self) -> bool:
        return not (self.first.given.nnz and self.second.given.nnz)

    @property
    def flipped(self) -> Self:
        return replace(self, by_question=not self.by_question)

    def block(self, anchors: np.ndarray, device: torch.device) -> Tensor:
        """Anchors x all nodes of the other side."""
        hops = (self.second.columns, self.first.columns) if self.by_question else self.hops()
        first, second = hops[0][anchors], hops[1]
        if device.type != "cpu":
            return (to_torch(first, device) @ to_torch(second, device)).to_dense()
        # Laying the second hops end to end, for `toarray` to add up, is thrice as fast as a sparse product.
        steps = second[first.indices]
        weights = steps.data * np.repeat(first.data, np.diff(steps.indptr))
        shape = len(anchors), second.shape[1]  # pyright: ignore[reportOptionalSubscript]
        paths = sp.csr_array((weights, steps.indices, steps.indptr[first.indptr]), shape)
        return torch.from_numpy(paths.toarray())

    def hops(self) -> tuple[sp.csr_array, sp.csr_array]:
        return self.first.rows, self.second.rows

    def at(self, doctors: Tensor, questions: Tensor) -> Tensor:
        """Doctors x candidates x 1."""
        wanted = questions.cpu().numpy()
        pairs, paths = self._between(np.repeat(doctors.cpu().numpy(), wanted.shape[1]), wanted.ravel())
        values = np.bincount(paths.pairs, paths.weights, pairs.size).astype(np.float32)[pairs]
        return torch.from_numpy(values).view(*wanted.shape, 1).to(questions.device)

    def strongest_middles(self, doctors: np.ndarray, questions: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """For each pair, the usable middle node that adds most to it, or -1."""
        pairs, paths = self._between(doctors, questions)
        weights = paths.weights * usable[paths.middles]
        best, middles = np.zeros(len(pairs), weights.dtype), np.full(len(pairs), -1, paths.middles.dtype)
        np.maximum.at(best, paths.pairs, weights)
        winners = (weights == best[paths.pairs]) & (weights > 0)
        np.maximum.at(middles, paths.pairs[winners], paths.middles[winners])
        return middles[pairs]

    def _between(self, doctors: np.ndarray, questions: np.ndarray) -> tuple[np.ndarray, Paths]:
        """A number for each distinct pair, and their paths, followed from whichever end has fewer."""
        owners, distinct = pd.factorize(doctors)
        pairs, cells = pd.factorize(pair_codes(owners, questions))
        first, second, ends = self.first.rows[distinct], self.second, cells.astype(np.int32)
        if _sizes(second.rows, first.indices).sum() < _sizes(second.columns, ends).sum():
            steps = second.rows[first.indices]
            starts = _rows_of(steps)
            found = looked_up(cells, pair_codes(_rows_of(first)[starts], steps.indices))
            starts, weights = starts[found >= 0], steps.data[found >= 0]
            return pairs, Paths(found[found >= 0], first.indices[starts], first.data[starts] * weights)
        steps = second.columns[ends]
        numbers = _rows_of(steps)
        starts = looked_up(_cells(first), pair_codes((cells >> 32)[numbers], steps.indices))
        numbers, weights, starts = numbers[starts >= 0], steps.data[starts >= 0], starts[starts >= 0]
        return pairs, Paths(numbers, first.indices[starts], first.data[starts] * weights)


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

    def hops(self) -> tuple[sp.csr_array, sp.csr_array]:
        """Through the groups, and only where the value is positive."""
        members = sp.eye_array(len(self.values), format="csr", dtype=np.float32)[self.groups.cpu().numpy()]
        return members, sp.csr_array(self.values.relu().cpu().numpy())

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


def _sizes(matrix: sp.csr_array, rows: np.ndarray) -> np.ndarray:
    return matrix.indptr[rows + 1] - matrix.indptr[rows]


def _rows_of(matrix: sp.csr_array | sp.csc_array) -> np.ndarray:
    return np.repeat(np.arange(len(matrix.indptr) - 1), np.diff(matrix.indptr))


def _cells(matrix: sp.csr_array) -> np.ndarray:
    return pair_codes(_rows_of(matrix), matrix.indices)
