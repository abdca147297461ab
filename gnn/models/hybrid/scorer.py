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
from .heads import ExpertsHead, Head, HorizonHead, NarrowHead, VisitHead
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

    def among(self, listable: np.ndarray) -> Scorer:
        return self if self.at_visit else NarrowScorer(self, listable)

    def score(self, task: Task, doctors: np.ndarray, questions: np.ndarray) -> Tensor:
        return _columns(self._lists.scores(doctors, TASK_INDEX[task]), questions, self.context)

    def score_experts(self, task: Task, questions: np.ndarray, doctors: np.ndarray) -> Tensor:
        return _columns(self._experts.scores(questions, TASK_INDEX[task]), doctors, self.context)

    def explain(self, task: Task, doctors: np.ndarray, lists: np.ndarray) -> Reasons:
        ranker, explainer = self.ranker_of_thread(self._list_head)
        return explainer.explain(ranker.rank(doctors), lists, TASK_INDEX[task])

    def explain_experts(self, task: Task, questions: np.ndarray, lists: np.ndarray) -> Reasons:
        return self._expert_reasons.explain(self._experts.rank(questions), lists, TASK_INDEX[task])

    def candidates(self, task: Task, doctors: np.ndarray) -> np.ndarray:
        shortlist = self._lists.rank(doctors).shortlist
        return np.where(shortlist.is_open[..., TASK_INDEX[task]], shortlist.nodes, -1)

    def ranker_of_thread(self, kind: type[Head]) -> tuple[Ranker, Explainer]:
        """Of lists. Each thread has its own, with its scratch arrays and its latest ranking."""
        if not hasattr(self._of_thread, kind.__name__):
            ranker = self._ranker(kind, self.learned["own_field"])
            setattr(self._of_thread, kind.__name__, (ranker, Explainer(ranker.head, ranker.network)))
        return getattr(self._of_thread, kind.__name__)

    @cached_property
    def evidence(self) -> Evidence:
        """As in training, the slow state is older than a visit, and messages tell what has come since."""
        with self.state.lock:
            moment = self.state.now // DAY * DAY if self.at_visit else self.state.now
            slow = SlowState(self.state, self.words.arrays.vectors, moment, self.context)
            return Evidence(self.state, self.words, slow, self.context.horizon_days)

    @property
    def _lists(self) -> Ranker:
        return self.ranker_of_thread(self._list_head)[0]

    @property
    def _list_head(self) -> type[Head]:
        return VisitHead if self.at_visit else HorizonHead

    @cached_property
    def _experts(self) -> Ranker:
        return self._ranker(ExpertsHead, own_field=False)

    @cached_property
    def _expert_reasons(self) -> Explainer:
        return Explainer(self._experts.head, self._experts.network)

    def _ranker(self, kind: type[Head], own_field: bool) -> Ranker:
        head = kind(self.evidence, self.candidate_count, self.learned["mixtures"][kind.other])
        return Ranker(head, copy.deepcopy(self.networks[kind.name]).to(self.context.device), own_field)


@dataclass(frozen=True, eq=False)
class NarrowScorer(Scorer):
    """Draws each doctor's candidates only from what their list may hold."""

    whole: HybridScorer
    listable: np.ndarray

    def score(self, task: Task, doctors: np.ndarray, questions: np.ndarray) -> Tensor:
        ranker, _ = self.whole.ranker_of_thread(NarrowHead)
        assert isinstance(ranker.head, NarrowHead)
        ranker.head.among = self.listable
        ranker.latest = None  # which may be among other questions
        return _columns(ranker.scores(doctors, TASK_INDEX[task]), questions, self.whole.context)

    def explain(self, task: Task, doctors: np.ndarray, lists: np.ndarray) -> Reasons:
        """Of the lists that were last scored."""
        ranker, explainer = self.whole.ranker_of_thread(NarrowHead)
        return explainer.explain(ranker.rank(doctors), lists, TASK_INDEX[task])


def _columns(scores: np.ndarray, wanted: np.ndarray, context: Context) -> Tensor:
    is_all = np.array_equal(wanted, np.arange(scores.shape[1]))
    return torch.from_numpy(scores if is_all else scores[:, wanted]).to(context.device)
