"""The best eligible questions of doctors and doctors of questions, in chunks of bounded memory."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ..algebra.heap import offer, sort_heap
from ..algebra.rows import chunks
from ..compiled import compiled
from ..data.relations import Task
from ..errors import NotFinite
from ..models.base import Scorer
from ..state.eligibility import Eligibility


class Top(NamedTuple):
    """Rows x k, best first. A row with too few eligible entries ends in index -1 and score -inf."""

    indexes: np.ndarray
    scores: np.ndarray

    @classmethod
    def stack(cls, parts: Iterable[Self], k: int) -> Self:
        parts = [cls(np.empty((0, k), np.int64), np.empty((0, k), np.float32)), *parts]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def first(self, k: int) -> Self:
        return type(self)(self.indexes[:, :k], self.scores[:, :k])


def top_questions(
    scorer: Scorer, rules: Eligibility, task: Task, doctors: np.ndarray, k: int, head: Task | None = None
) -> Top:
    """Rank every eligible question; `head` names another task whose scores stand in for this one's."""
    parts = chunks(doctors, len(rules.questions[task]))
    return Top.stack(
        (best(*eligible_scores(scorer, rules, task, rows, head or task), k) for rows in parts), k
    )


@torch.no_grad()
def eligible_scores(
    scorer: Scorer, rules: Eligibility, task: Task, doctors: np.ndarray, head: Task
) -> tuple[np.ndarray, np.ndarray]:
    """Doctors x all questions: the scores, and which of them a list may hold."""
    scores = scorer.score(head, doctors, np.arange(len(rules.questions[task])))
    return _checked(scores), rules.for_doctors(task, doctors)


@torch.no_grad()
def top_doctors(
    scorer: Scorer,
    rules: Eligibility,
    questions: np.ndarray,
    k: int,
    head: Task = "answer",
    among: sp.csr_array | None = None,
) -> Top:
    """The likeliest answerers who may be asked. `among`, all questions x doctors, narrows them further."""
    doctors, parts = np.arange(len(rules.routable)), []
    for rows in chunks(questions, len(doctors)):
        allowed = rules.for_questions(rows)
        if among is not None:
            allowed &= among[rows].toarray() > 0
        parts.append(best(_checked(scorer.score_experts(head, rows, doctors)), allowed, k))
    return Top.stack(parts, k)


def best(scores: np.ndarray, allowed: np.ndarray, k: int) -> Top:
    """Of each row. Among equals the later index is first."""
    top = Top(np.full((len(scores), k), -1), np.full((len(scores), k), -np.inf, np.float32))
    if k:
        _select(np.ascontiguousarray(scores, np.float32), np.ascontiguousarray(allowed), *top)
    return top


@compiled
def _select(scores: np.ndarray, allowed: np.ndarray, indexes: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(scores)):
        own, nodes, weights = scores[row], indexes[row], values[row]
        for node in range(len(own) - 1, -1, -1):
            if own[node] > weights[0] and allowed[row, node]:
                offer(nodes, weights, node, own[node])
        sort_heap(nodes, weights)


def _checked(scores: Tensor) -> np.ndarray:
    if not math.isfinite(scores.sum(dtype=torch.float32)):
        raise NotFinite("the model gives scores that are not finite; train it with a lower learning rate")
    return scores.float().cpu().numpy()
