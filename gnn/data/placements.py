"""Which questions are open or pinned, and for whom."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from .relations import TASKS, Task
from .rules import BLOCKS, EVERYONE, OPEN_STATUSES, RESTRICTIONS, Restriction
from .snapshot import Snapshot

Columns = Mapping[str, np.ndarray] | pd.DataFrame


class Placements:
    """Masks of the questions: `open` to some doctor for each task, `closed` to a group, `public` to anyone.

    `pinned` gives the questions of each specialty, `folded`.
    """

    def __init__(self, questions: Columns, doctors: Columns) -> None:
        self.pinned = _by_label(questions["pinned_for"], BLOCKS.question_labels)
        applied = (_Applied(rule, questions, doctors) for rule in RESTRICTIONS)
        self._restrictions = [each for each in applied if each.labelled.any()]
        statuses = np.asarray(questions["status"], object)
        self.closed, barred = np.zeros((2, len(statuses)), bool)
        for each in self._restrictions:
            (self.closed if each.rule.admits else barred)[~each.questions_of("")] = True
        self.open = {task: np.isin(statuses, OPEN_STATUSES[task]) & ~barred for task in TASKS}
        self.public = self.open["view"] & ~self.closed

    @property
    def is_restricted(self) -> bool:
        return bool(self._restrictions)

    def shown_to(self, task: Task, doctors: np.ndarray) -> np.ndarray:
        """These doctors x all questions: which are open, and not kept from the doctor."""
        shown = np.tile(self.open[task], (len(doctors), 1))
        for each in self._restrictions:
            for row, value in enumerate(each.doctors[doctors]):
                shown[row] &= each.questions_of(value)
        return shown

    def audiences(self, questions: np.ndarray, doctors: int) -> np.ndarray:
        """These questions x the first so many doctors: from whom each is not kept, whatever its status."""
        found = np.ones((len(questions), doctors), bool)
        for each in self._restrictions:
            for row in np.flatnonzero(each.labelled[questions]):
                found[row] &= each.doctors_of(questions[row])[:doctors]
        return found

    def admits(self, question: int, doctor: int) -> bool:
        """Whether the question is not closed, or the doctor belongs to its group."""
        closing = (each for each in self._restrictions if each.rule.admits)
        return all(each.questions_of(each.doctors[doctor])[question] for each in closing)

    def group_sizes(self, questions: np.ndarray, doctors: np.ndarray) -> np.ndarray:
        """For each of some closed questions, how many of a mask of doctors belong to its group."""
        closing = (each for each in self._restrictions if each.rule.admits)
        return np.min([each.counts_of(questions, doctors) for each in closing], axis=0)


class _Kinds(NamedTuple):
    """Doctors with the same value are alike to a restriction. Each doctor has the code of their value."""

    codes: np.ndarray
    values: int
    by_label: dict[str, np.ndarray]


class _Applied:
    """One restriction, on the questions and doctors of a site."""

    def __init__(self, rule: Restriction, questions: Columns, doctors: Columns) -> None:
        self.rule, self._doctors = rule, doctors
        self._values = np.asarray(questions[rule.of_question], object)
        self.labelled = self._values != ""
        self._questions = _by_label(self._values, rule.question_labels)
        self._without_labels = ~(self.labelled & rule.admits)

    @cached_property
    def doctors(self) -> np.ndarray:
        return np.asarray(self._doctors[self.rule.of_doctor], object)

    def questions_of(self, value: str) -> np.ndarray:
        """Those that pass for a doctor who has this value."""
        passing = self._without_labels.copy()
        for label in self._questions.keys() & self.rule.doctor_labels(value):
            passing[self._questions[label]] = self.rule.admits
        return passing

    def doctors_of(self, question: int) -> np.ndarray:
        """Those who pass for a question that has labels. One that is barred to all still has its experts."""
        return self._passing_values(question)[self._kinds.codes]

    def counts_of(self, questions: np.ndarray, doctors: np.ndarray) -> list[int]:
        codes, values, _ = self._kinds
        counts = np.bincount(codes[: len(doctors)][doctors], minlength=values)
        return [counts[self._passing_values(question)].sum() for question in questions]

    def _passing_values(self, question: int) -> np.ndarray:
        _, values, by_label = self._kinds
        matches = np.zeros(values, bool)
        for label in by_label.keys() & self.rule.question_labels(self._values[question]):
            matches[by_label[label]] |= self.rule.admits or label != EVERYONE
        return matches == self.rule.admits

    @cached_property
    def _kinds(self) -> _Kinds:
        codes, values = pd.factorize(self.doctors)
        return _Kinds(codes, len(values), _by_label(values, self.rule.doctor_labels))


def placements_of(snapshot: Snapshot) -> Placements:
    return Placements(snapshot.questions, snapshot.doctors)


def is_open(snapshot: Snapshot, task: Task) -> np.ndarray:
    """Which questions some doctor's list for the task may hold."""
    return placements_of(snapshot).open[task]


def is_public(snapshot: Snapshot) -> np.ndarray:
    """Which questions anyone may see."""
    return placements_of(snapshot).public


def _by_label(
    column: Sequence[str] | np.ndarray | pd.Series, labels_of: Callable[[str], Iterable[str]]
) -> dict[str, np.ndarray]:
    found, values = defaultdict[str, list[int]](list), np.asarray(column, object)
    for row in np.flatnonzero(values != "").tolist():
        for label in labels_of(values[row]):
            found[label].append(row)
    return {label: np.array(rows) for label, rows in found.items()}
