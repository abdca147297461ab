"""The default model bound to a snapshot."""

import numpy as np
from torch import Tensor

from ...data.relations import Task
from ..base import Reasons, Scorer
from .head import Embedded, Head


class HybridScorer(Scorer):
    """`embedded` is None unless GraphSAGE earned its place, and `visit` if there is no such head."""

    def __init__(
        self, lists: Head, experts: Head, embedded: Embedded | None, visit: Head | None = None
    ) -> None:
        self._lists, self._experts, self._embedded, self._visit = lists, experts, embedded, visit

    def for_visit(self) -> Scorer:
        return HybridScorer(self._visit, self._experts, self._embedded) if self._visit else self

    def score(self, task: Task, doctors: np.ndarray, questions: np.ndarray) -> Tensor:
        return self._lists.score(task, doctors, questions)

    def score_experts(self, task: Task, questions: np.ndarray, doctors: np.ndarray) -> Tensor:
        return self._experts.score(task, questions, doctors)

    def explain(self, task: Task, doctors: np.ndarray, lists: np.ndarray) -> Reasons:
        return self._lists.explain(task, doctors, lists)

    def explain_experts(self, task: Task, questions: np.ndarray, lists: np.ndarray) -> Reasons:
        return self._experts.explain(task, questions, lists)

    def candidates(self, task: Task, doctors: np.ndarray) -> np.ndarray:
        return self._lists.candidates(task, doctors)

    def embeddings(self) -> dict[str, Tensor]:
        return self._embedded.embeddings if self._embedded else {}
