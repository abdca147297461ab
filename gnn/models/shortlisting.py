"""Scorers that rank a few candidates, and so need not give a score for every question. It is internal."""

from abc import abstractmethod

import numpy as np

from ..data.relations import Task
from .base import Scorer


class Shortlisting(Scorer):
    @property
    @abstractmethod
    def row_width(self) -> int:
        """How many numbers it holds at a time for one doctor, which decides the size of a batch."""

    @abstractmethod
    def shortlist(self, task: Task, doctors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Doctors x candidates, and what `score` gives them, which is more than it gives any other question.

        An empty place has the question -1 and the score -inf.
        """

    def candidates(self, task: Task, doctors: np.ndarray) -> np.ndarray:
        return self.shortlist(task, doctors)[0]
