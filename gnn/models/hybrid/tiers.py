"""On a large site most lists are never read, so those of doctors who are long away get less work."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...data.relations import Task
from ..base import Reasons
from .evidence import Evidence
from .head import Head

FEWEST_REGULARS, REGULARS_SHARE = 10_000, 0.1
QUICK_SHARE = 0.2  # of the candidates


def regulars(evidence: Evidence) -> np.ndarray:
    """Which doctors were the last to read, or else to join."""
    joined_at = evidence.snapshot.doctors["joined_at"].to_numpy()
    seen_at = np.maximum(evidence.exporter.state.views["doctor"].latest, joined_at)
    count = max(FEWEST_REGULARS, int(REGULARS_SHARE * len(seen_at)))
    chosen = np.zeros(len(seen_at), bool)
    chosen[np.argsort(-seen_at, kind="stable")[:count]] = True
    return chosen


@dataclass(frozen=True, eq=False)
class Tiers:
    """Two heads as one: `full` for those who are regulars, and `quick` for the rest."""

    full: Head
    quick: Head
    is_regular: np.ndarray

    def score(self, task: Task, doctors: np.ndarray, questions: np.ndarray) -> Tensor:
        scores = torch.empty(len(doctors), len(questions), device=self.full.device)
        for head, rows in self._split(doctors):
            scores[rows] = head.score(task, doctors[rows], questions)
        return scores

    def shortlist(self, task: Task, doctors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [(rows, *head.shortlist(task, doctors[rows])) for head, rows in self._split(doctors)]
        shape = len(doctors), max(found.shape[1] for _, found, _ in parts)
        questions, scores = np.full(shape, -1), np.full(shape, -np.inf, np.float32)
        for rows, found, theirs in parts:
            questions[rows, : found.shape[1]], scores[rows, : found.shape[1]] = found, theirs
        return questions, scores

    def explain(self, task: Task, doctors: np.ndarray, lists: np.ndarray) -> Reasons:
        reasons = Reasons.all("predicted", lists.shape)
        for head, rows in self._split(doctors):
            reasons.codes[rows], reasons.ids[rows] = head.explain(task, doctors[rows], lists[rows])
        return reasons

    def _split(self, doctors: np.ndarray) -> Iterator[tuple[Head, np.ndarray]]:
        for head, chosen in (self.full, self.is_regular[doctors]), (self.quick, ~self.is_regular[doctors]):
            if chosen.any():
                yield head, np.flatnonzero(chosen)
