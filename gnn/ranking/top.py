"""The best eligible questions of doctors and doctors of questions, in chunks of bounded memory."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ..data.relations import Task
from ..errors import NotFinite
from ..models.base import Scorer
from .eligibility import Eligibility

CHUNK_CELLS = 4_000_000
CHUNK_ROWS = 512
SMALLEST_GROUP = 8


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


def chunks(rows: np.ndarray, width: int) -> list[np.ndarray]:
    size = int(np.clip(CHUNK_CELLS // max(width, 1), 1, CHUNK_ROWS))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@torch.no_grad()
def top_questions(
    scorer: Scorer, rules: Eligibility, task: Task, doctors: np.ndarray, k: int, head: Task | None = None
) -> Top:
    """Rank every eligible question; `head` names another task whose scores stand in for this one's."""
    questions = np.arange(len(rules.questions[task]))
    parts = (
        _best(scorer.score(head or task, rows, questions), rules.questions[task], rules.done[task][rows], k)
        for rows in chunks(doctors, len(questions))
    )
    return Top.stack(parts, k)


@torch.no_grad()
def top_doctors(
    scorer: Scorer, rules: Eligibility, questions: np.ndarray, k: int, head: Task = "answer"
) -> Top:
    """The likeliest answerers among the doctors who may be asked."""
    doctors = np.arange(len(rules.routable))
    done = rules.done["answer"].T.tocsr()
    parts = (
        _best(scorer.score_experts(head, rows, doctors), rules.routable, done[rows], k)
        for rows in chunks(questions, len(doctors))
    )
    return Top.stack(parts, k)


def largest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """As `scores.topk(k)`, but faster on wide rows: the top k lie in the k groups with the largest maxima."""
    rows, width = scores.shape
    size = int((width / max(k, 1)) ** 0.5)
    if size < SMALLEST_GROUP:
        return scores.topk(k)
    groups, every = width // size, torch.arange(width, device=scores.device)
    best = scores[:, : groups * size].unflatten(1, (size, groups)).amax(1).topk(k, sorted=False).indices
    members = (best[:, None] + groups * every[:size, None]).flatten(1)
    columns = torch.cat([members, every[groups * size :].expand(rows, -1)], 1)
    values, places = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, places)


def _best(scores: Tensor, open_columns: np.ndarray, done: sp.csr_array, k: int) -> Top:
    if not scores.sum(dtype=torch.float32).isfinite():
        raise NotFinite("the model gives scores that are not finite; train it with a lower learning rate")
    penalty = torch.from_numpy(np.where(open_columns, np.float32(0), np.float32(-np.inf)))
    scores = scores.float() + penalty.to(scores.device)
    rows, columns = (torch.from_numpy(side).long().to(scores.device) for side in done.nonzero())
    scores[rows, columns] = -torch.inf
    values, indexes = (part.cpu().numpy() for part in largest(scores, min(k, scores.shape[1])))
    padding = (0, 0), (0, k - values.shape[1])
    values = np.pad(values, padding, constant_values=-np.inf)
    return Top(np.where(np.isfinite(values), np.pad(indexes, padding), -1), values)
