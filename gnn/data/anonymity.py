"""Keeping an anonymous question from its author, without showing who that is.

A list that others can read would give the author away by lacking the question. So the doctors are split
into a few cohorts, and such lists keep the question from the author's whole cohort. A doctor's cohort never
changes, so neither many lists over time nor many questions by one author narrow it down.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

# The doctors that a site, or a closed group, needs for so many cohorts. Each splits a coarser one, so growing
# tells little.
DOCTORS_FOR_COHORTS = {4: 100, 2: 20, 1: 0}


@dataclass(frozen=True, eq=False)
class Anonymity:
    """What only Postgres knows. `authors` has `doctor_id` and `question_id`.

    `cohorts` has the author's cohort for each question's id. `doctors` counts those who get lists, up to the
    most that matter. A cohort's number is of the finest split; modulo a count, it is that of a coarser one.
    """

    authors: pd.DataFrame
    cohorts: pd.Series
    secret: str
    doctors: int
    _finest: bytearray = field(default_factory=bytearray, init=False)

    def cohorts_of(self, doctor_ids: Iterable[str]) -> np.ndarray:
        """As `mednet.cohort` in Postgres."""
        return np.fromiter(self._digests(doctor_ids), np.uint8)

    def cohorts_by_index(self, doctor_ids: np.ndarray) -> np.ndarray:
        """Of a state's doctors, who keep their indexes. Hashing is slow, so each is hashed once."""
        self._finest.extend(self._digests(doctor_ids[len(self._finest) :]))
        return np.frombuffer(bytes(self._finest), np.uint8)[: len(doctor_ids)]

    def cohort_count(self, members: int | None = None) -> int:
        """For a question to everyone, or to a group of so many, in which fewer could have asked it."""
        doctors = self.doctors if members is None else members
        return max(count for count, fewest in DOCTORS_FOR_COHORTS.items() if doctors >= fewest)

    def _digests(self, doctor_ids: Iterable[str]) -> Iterator[int]:
        finest = max(DOCTORS_FOR_COHORTS)
        return (hashlib.sha256(f"{self.secret}{id}".encode()).digest()[0] % finest for id in doctor_ids)
