"""Models that take in a change without being bound again. Unlike `base`, this is internal."""

from abc import ABC, abstractmethod

import numpy as np

from ..data.live import Difference, LiveGraph
from ..data.snapshot import Snapshot
from ..features.live_terms import LiveTerms
from .base import Context, Scorer


class Following(ABC):
    """A model's state, beside a `LiveGraph`. Its scorers rank for the visit, until the next change."""

    @abstractmethod
    def take(self, difference: Difference) -> None:
        """Called after the graph has taken each change."""

    @abstractmethod
    def of_doctors(self, part: Snapshot, doctors: np.ndarray) -> Scorer:
        """For lists. `part` has only the graph's `doctors`, with all their edges."""

    @abstractmethod
    def of_questions(self, part: Snapshot, readers: int = 0) -> Scorer:
        """For the experts, or else for so many `readers`, of the questions whose edges `part` has."""


class Followable(ABC):
    @abstractmethod
    def follow(self, graph: LiveGraph, terms: LiveTerms, context: Context) -> Following | None:
        """None asks to be bound again after each change instead."""
