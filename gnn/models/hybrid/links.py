"""Three ways to hold a number for every doctor-question pair without storing them all.

Each works from either side. *Anchors* are the nodes whose lists are wanted, and `others` has a row of
candidates for each of them.
"""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.adjacency import to_torch
from ...algebra.rows import chunks
from ...threads import cached

LOOK_UP_COST = 10  # of finding an entry in a sparse matrix, in steps along a path
CACHED_CELLS = 1_000_000
FEW_ENTRIES = 10_000


class Matrix:
    """A sparse matrix that is read by rows and by columns. The other form is made when it is needed."""

    def __init__(self, given: sp.sparray) -> None:
        self.given = cast(sp.csr_array | sp.csc_array, given)

    @cached
    def rows(self) -> sp.csr_array:
        is_so = isinstance(self.given, sp.csr_array) and self.given.dtype == np.float32
        return cast(sp.csr_array, self.given) if is_so else sp.csr_array(self.given, dtype=np.float32)

    @cached
    def columns(self) -> sp.csr_array:
        return sp.csr_array(self.given.T, dtype=np.float32)

    def without(self, rows: np.ndarray) -> "Matrix":
        """With those rows emptied. It takes over this one's memory."""
        given = self.given
        given.data[np.isin(given.indices if given.format == "csc" else _owners(given.indptr), rows)] = 0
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
        first, second = _some_rows(hops[0], anchors), hops[1]
        if device.type != "cpu":
            return (to_torch(first, device) @ to_torch(second, device)).to_dense()
        return torch.from_numpy(_paths(first, second).toarray())

    def hops(self) -> tuple[sp.csr_array, sp.csr_array]:
        return self.first.rows, self.second.rows

    def at(self, anchors: Tensor, others: Tensor) -> Tensor:
        """Anchors x candidates x 1, pair by pair unless it is cheaper to follow all of the anchors' paths."""
        rows, wanted = anchors.cpu().numpy(), others.cpu().numpy()
        if not self.by_question and self._has_few_paths(rows, wanted):
            values = _sums_at(_paths(_some_rows(self.first.rows, rows), self.second.rows), wanted)
        else:
            ends = np.repeat(rows, wanted.shape[1]), wanted.ravel()
            pairs, _, weights = self._between(*(ends[::-1] if self.by_question else ends))
            values = np.bincount(pairs, weights, wanted.size).astype(np.float32)
        return torch.from_numpy(values).view(*wanted.shape, 1).to(others.device)

    def strongest_middles(self, doctors: np.ndarray, questions: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """For each pair, the usable middle node that adds most to it, or -1."""
        pairs, middles, weights = self._between(doctors, questions)
        weights *= usable[middles]
        best, strongest = np.zeros(len(doctors), weights.dtype), np.full(len(doctors), -1, middles.dtype)
        np.maximum.at(best, pairs, weights)
        winners = (weights == best[pairs]) & (weights > 0)
        np.maximum.at(strongest, pairs[winners], middles[winners])
        return strongest

    def _has_few_paths(self, doctors: np.ndarray, questions: np.ndarray) -> bool:
        paths = _sizes(self.second.rows, _some_rows(self.first.rows, doctors).indices).sum()
        return paths < LOOK_UP_COST * _sizes(self.second.columns, questions).sum()

    def _between(self, doctors: np.ndarray, questions: np.ndarray) -> tuple[np.ndarray, ...]:
        """The paths of some pairs: each one's pair, middle node and weight, which may be zero."""
        first, second = self.first.rows, self.second
        if _sizes(first, doctors).sum() < _sizes(second.columns, questions).sum():
            weights, middles, starts = _gather(first, doctors)
            rest = _entries(second.rows, middles, questions[pairs := _owners(starts)])
        else:
            weights, middles, starts = _gather(second.columns, questions)
            rest = _entries(first, doctors[pairs := _owners(starts)], middles)
        return pairs, middles, weights * rest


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
        members = sp.csr_array(sp.eye_array(len(self.values)), dtype=np.float32)[self.groups.cpu().numpy()]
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
        return torch.bmm(self.first[anchors].float(), candidates.float().mT).mT.reshape(*others.shape, -1)


def product(first: sp.csr_array, second: sp.csr_array) -> sp.csr_array:
    """SciPy's own first clears arrays as long as a row, which for a million papers is most of the work."""
    if first.nnz > FEW_ENTRIES:
        return first @ second
    paths = _paths(first, second)
    paths.sum_duplicates()
    return paths


def _paths(first: sp.csr_array, second: sp.csr_array) -> sp.csr_array:
    """Their product, with the paths laid end to end and not yet added up, which is thrice as fast."""
    weights, ends, starts = _gather(second, first.indices)
    weights *= np.repeat(first.data, np.diff(starts))
    shape = len(first.indptr) - 1, second.shape[1]  # pyright: ignore[reportOptionalSubscript]
    return sp.csr_array((weights, ends, starts[first.indptr]), shape)


def _gather(matrix: sp.csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three arrays of `matrix[rows]`. SciPy is quicker for many entries, but slow to start."""
    sizes = _sizes(matrix, rows)
    if sizes.sum() > FEW_ENTRIES:
        part = matrix[rows]
        return part.data, part.indices, part.indptr
    starts = np.zeros(len(rows) + 1, matrix.indptr.dtype)
    np.cumsum(sizes, out=starts[1:])
    entries = np.repeat(matrix.indptr[rows] - starts[:-1], sizes) + np.arange(starts[-1])
    return matrix.data[entries], matrix.indices[entries], starts


def _some_rows(matrix: sp.csr_array, rows: np.ndarray) -> sp.csr_array:
    is_all = len(rows) == len(matrix.indptr) - 1 and (rows == np.arange(len(rows))).all()
    return matrix if is_all else matrix[rows]


def _sums_at(paths: sp.csr_array, columns: np.ndarray) -> np.ndarray:
    """Short rows are searched for each column. Long ones are added up whole, a few at a time."""
    rows, width = np.arange(len(columns)), paths.shape[1]  # pyright: ignore[reportOptionalSubscript]
    if paths.nnz * columns.shape[1] < len(rows) * width:
        return _entries(paths, np.repeat(rows, columns.shape[1]), columns.ravel())
    parts = (slice(some[0], some[-1] + 1) for some in chunks(rows, width, CACHED_CELLS))
    return np.concatenate([np.take_along_axis(paths[part].toarray(), columns[part], 1) for part in parts])


def _sizes(matrix: sp.csr_array, rows: np.ndarray) -> np.ndarray:
    return matrix.indptr[rows + 1] - matrix.indptr[rows]


def _owners(starts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def _entries(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0, np.float32)
