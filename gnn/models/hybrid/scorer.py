"""The default model bound to a state."""

import copy
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ...data.relations import DAY, TASKS, Task
from ...state.state import State
from ..base import Context, Reasons, Scorer
from .evidence.evidence import Evidence
from .evidence.slow_state import SlowState
from .evidence.words import Words
from .heads import ExpertsHead, Head, HorizonHead, VisitHead
from .network.scoring import ScoringNetwork
from .ranker import Ranker
from .reasons import Explainer

MIN_VISITS = 30  # with fewer lists to learn from, the head for the horizon serves the visit too
TASK_INDEX = {task: index for index, task in enumerate(TASKS)}


@dataclass(frozen=True, eq=False)
class HybridScorer(Scorer):
    """It ranks the state as that stands at each call. Its slow state is made when it is first needed."""

    is_thread_safe = True

    state: State
    words: Words
    networks: Mapping[str, ScoringNetwork]
    learned: Mapping[str, Any]
    candidate_count: int
    context: Context
    at_visit: bool = False
    _of_thread: threading.local = field(default_factory=threading.local, init=False)

    def for_visit(self) -> Self:
        if self.at_visit or self.learned["lists"].get(VisitHead.name, 0) < MIN_VISITS:
            return self
        return replace(self, at_visit=True)

    def score(self, task: Task, doctors: np.ndarray, questions: np.ndarray) -> Tensor:
        return self._columns(self._lists.scores(doctors, TASK_INDEX[task]), questions)

    def score_experts(self, task: Task, questions: np.ndarray, doctors: np.ndarray) -> Tensor:
        return self._columns(self._experts.scores(questions, TASK_INDEX[task]), doctors)

    def explain(self, task: Task, doctors: np.ndarray, lists: np.ndarray) -> Reasons:
        return self._list_reasons.explain(self._lists.rank(doctors), lists, TASK_INDEX[task])

    def explain_experts(self, task: Task, questions: np.ndarray, lists: np.ndarray) -> Reasons:
        return self._expert_reasons.explain(self._experts.rank(questions), lists, TASK_INDEX[task])

    def candidates(self, task: Task, doctors: np.ndarray) -> np.ndarray:
        shortlist = self._lists.rank(doctors).shortlist
        return np.where(shortlist.is_open[..., TASK_INDEX[task]], shortlist.nodes, -1)

    @cached_property
    def evidence(self) -> Evidence:
        """As in training, the slow state is older than a visit, and messages tell what has come since."""
        with self.state.lock:
            moment = self.state.now // DAY * DAY if self.at_visit else self.state.now
            slow = SlowState(self.state, self.words.arrays.vectors, moment, self.context)
            return Evidence(self.state, self.words, slow, self.context.horizon_days)

    @property
    def _lists(self) -> Ranker:
        return self._for_this_thread()[0]

    @property
    def _list_reasons(self) -> Explainer:
        return self._for_this_thread()[1]

    @cached_property
    def _experts(self) -> Ranker:
        return self._ranker(ExpertsHead, own_field=False)

    @cached_property
    def _expert_reasons(self) -> Explainer:
        return Explainer(self._experts.head, self._experts.network)

    def _for_this_thread(self) -> tuple[Ranker, Explainer]:
        """A ranker has its own scratch arrays, and keeps its latest ranking."""
        if not hasattr(self._of_thread, "lists"):
            ranker = self._ranker(VisitHead if self.at_visit else HorizonHead, self.learned["own_field"])
            self._of_thread.lists = ranker, Explainer(ranker.head, ranker.network)
        return self._of_thread.lists

    def _ranker(self, kind: type[Head], own_field: bool) -> Ranker:
        head = kind(self.evidence, self.candidate_count, self.learned["mixtures"][kind.other])
        return Ranker(head, copy.deepcopy(self.networks[kind.name]).to(self.context.device), own_field)

    def _columns(self, scores: np.ndarray, wanted: np.ndarray) -> Tensor:
        is_all = np.array_equal(wanted, np.arange(scores.shape[1]))
        return torch.from_numpy(scores if is_all else scores[:, wanted]).to(self.context.device)
