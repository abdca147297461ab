"""Keeping an anonymous question from its author, without showing who that is.

A list that others can read would give the author away by lacking the question. So the doctors are split
into a few cohorts, and such lists keep the question from the author's whole cohort. A doctor's cohort never
changes, so neither many lists over time nor many questions by one author narrow it down.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# The doctors that a site, or a closed group, needs for so many cohorts. Each splits a coarser one, so growing
# tells little.
DOCTORS_FOR_COHORTS = {4: 100, 2: 20, 1: 0}
FIRST_COHORT_BITS = np.array([0, 0b1111, 0b0101, 0, 0b0001], np.uint8)  # the finest that it covers, by count


@dataclass(frozen=True, eq=False)
class Anonymity:
    """What only Postgres knows. `authors` has `doctor_id` and `question_id`.

    `cohorts` has the author's cohort for each question's id. `doctors` counts those who get lists, up to the
    most that matter. A cohort's number is of the finest split; modulo a count, it is that of a coarser one.
    A doctor is also in the cohorts of the accounts that were `merged` into theirs, which has those as bits.
    """

    authors: pd.DataFrame
    cohorts: pd.Series
    secret: str
    doctors: int
    merged: Mapping[str, int] = field(default_factory=dict)
    _finest: bytearray = field(default_factory=bytearray, init=False)

    def cohorts_of(self, doctor_ids: Iterable[str]) -> np.ndarray:
        """Each doctor's, as one bit for each."""
        return np.fromiter(self._bits(doctor_ids), np.uint8)

    def cohorts_by_index(self, doctor_ids: np.ndarray) -> np.ndarray:
        """Of a state's doctors, who keep their indexes. Hashing is slow, so each is hashed once."""
        self._finest.extend(self._bits(doctor_ids[len(self._finest) :]))
        return np.frombuffer(bytes(self._finest), np.uint8)[: len(doctor_ids)]

    def cohort_count(self, members: int | None = None) -> int:
        """For a question to everyone, or to a group of so many, in which fewer could have asked it."""
        doctors = self.doctors if members is None else members
        return max(count for count, fewest in DOCTORS_FOR_COHORTS.items() if doctors >= fewest)

    def _bits(self, doctor_ids: Iterable[str]) -> Iterator[int]:
        finest = max(DOCTORS_FOR_COHORTS)
        for id in doctor_ids:
            own = hashlib.sha256(f"{self.secret}{id}".encode()).digest()[0] % finest  # as `mednet.cohort`
            yield 1 << own | self.merged.get(id, 0)


def are_outside(doctors_cohorts: np.ndarray, cohort: ArrayLike, count: ArrayLike) -> np.ndarray:
    """Of a cohort, when there are `count`. The first is as `cohorts_of` gives it, and all three broadcast."""
    return doctors_cohorts & (FIRST_COHORT_BITS[np.asarray(count)] << np.mod(cohort, count)) == 0
