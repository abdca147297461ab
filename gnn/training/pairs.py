"""The doctor-question pairs that have an edge, and examples drawn from them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from ..data.relations import ANSWERED, ASKED, COMMENTED, VIEWED, Relation
from ..data.snapshot import Snapshot, ends

PAIR_RELATIONS = (VIEWED, COMMENTED, ANSWERED, ASKED)  # from the weakest tie to the strongest
REDRAWS = 5
UNDATED = -(2.0**33)  # a finite time before all others


class Pairs:
    """One row for each pair, whatever its relations: a pair is held out whole, or not at all."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.shape = len(snapshot.doctors), len(snapshot.questions)
        edges = {relation: snapshot.evidence(relation) for relation in PAIR_RELATIONS}
        keys = {relation: self._key(*ends(frame)) for relation, frame in edges.items()}
        self._keys = np.sort(np.concatenate(list(keys.values())))
        self._keys = self._keys[np.diff(self._keys, prepend=-1) > 0]
        self.doctors, self.questions = np.divmod(self._keys, max(self.shape[1], 1))
        self.of_edges = {relation: np.searchsorted(self._keys, key) for relation, key in keys.items()}
        self.has = {r: np.bincount(rows, minlength=len(self)) > 0 for r, rows in self.of_edges.items()}
        self.first_at = np.full(len(self), snapshot.now)
        for relation, rows in self.of_edges.items():
            self.first_at[rows] = np.minimum(self.first_at[rows], edges[relation]["first_at"].to_numpy())

    def __len__(self) -> int:
        return len(self._keys)

    def linked(self, doctors: np.ndarray, questions: np.ndarray, by: Sequence[Relation]) -> np.ndarray:
        keys = self._key(doctors, questions)
        rows = np.searchsorted(self._keys, keys).clip(max=len(self) - 1)
        return (self._keys[rows] == keys) & np.any([self.has[relation][rows] for relation in by], axis=0)

    def matrix(self, keep: np.ndarray) -> sp.csr_array:
        ones = np.ones(keep.sum(), np.float32)
        return sp.csr_array((ones, (self.doctors[keep], self.questions[keep])), shape=self.shape)

    def _key(self, doctors: np.ndarray, questions: np.ndarray) -> np.ndarray:
        return doctors.astype(np.int64) * self.shape[1] + questions


class Examples(NamedTuple):
    """A row for each label. Column 0 is the real pair, and the other columns are its negatives.

    The end that they all share has one column. `usable` is false for a negative that could not be
    found. A row is seen as of its moment.
    """

    pairs: np.ndarray
    doctors: np.ndarray
    questions: np.ndarray
    usable: np.ndarray
    moments: np.ndarray

    def part(self, index: int, count: int) -> Self:
        return type(self)(*(column[index::count] for column in self))


class Negatives:
    """Makes doctor-question pairs without an edge, by replacing one end of a real pair.

    A label is seen from a moment up to one horizon before it, as a list is made ahead of what it
    predicts. A replacement is any node that existed then.
    """

    def __init__(self, snapshot: Snapshot, pairs: Pairs, horizon: float) -> None:
        self._pairs, self._horizon = pairs, horizon
        doctors, questions = snapshot.doctors["joined_at"], snapshot.questions["created_at"]
        self._born = {"doctor": doctors.to_numpy(), "question": questions.to_numpy()}
        self._by_age = {kind: np.argsort(times, kind="stable") for kind, times in self._born.items()}

    def around(
        self,
        labels: np.ndarray,
        count: int,
        kind: str,
        avoid: Sequence[Relation],
        random: np.random.Generator,
    ) -> Examples:
        """`count` negatives for each label, with another node of `kind` and none of the relations `avoid`."""
        nodes = {"doctor": self._pairs.doctors[labels, None], "question": self._pairs.questions[labels, None]}
        moments = self._moments(labels, random)
        born, by_age = self._born[kind], self._by_age[kind]
        since = np.maximum(moments, born[nodes[kind][:, 0]])  # an event may be dated before its node
        choices = np.searchsorted(born[by_age], since, side="right")
        nodes[kind] = np.repeat(nodes[kind], 1 + count, axis=1)
        wanted = np.tile(np.arange(1 + count) > 0, (len(labels), 1))
        for _ in range(REDRAWS):
            nodes[kind][wanted] = by_age[random.integers(choices[wanted.nonzero()[0]])]
            doctors, questions = (side[wanted] for side in np.broadcast_arrays(*nodes.values()))
            wanted[wanted] = self._pairs.linked(doctors, questions, avoid)
        return Examples(labels, nodes["doctor"], nodes["question"], ~wanted, moments)

    def _moments(self, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        times = self._pairs.first_at[labels].clip(min=UNDATED)
        age = times - self._born["question"][self._pairs.questions[labels]]
        return times - random.random(len(labels)) * age.clip(0, self._horizon)
