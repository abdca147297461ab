"""The default model bound to a snapshot."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...data.relations import TASKS, Task
from ..base import Reasons, Scorer
from .encoder import Encoder
from .evidence import Evidence, Shortlist, Side
from .graph import CutGraph
from .reasons import Explainer

FLOOR = -30.0  # below every candidate
PAIRS_AT_ONCE = 8192  # the ranker's activations then stay in the processor's cache


class Ranked(NamedTuple):
    side: Side
    anchors: np.ndarray
    shortlist: Shortlist
    log_shares: Tensor


class HybridScorer(Scorer):
    """A candidate's score is the log of its share of the list's next event; the rest follow, by prior."""

    def __init__(self, evidence: Evidence, rankers: nn.ModuleDict, encoder: Encoder) -> None:
        self._evidence, self._rankers, self._encoder = evidence, rankers, encoder
        self._explainer = Explainer(evidence)
        self._latest: Ranked | None = None

    def score(self, task: Task, doctors: np.ndarray, questions: np.ndarray) -> Tensor:
        return self._spread(self._rank(self._from_doctors, doctors), task, questions)

    def score_experts(self, task: Task, questions: np.ndarray, doctors: np.ndarray) -> Tensor:
        return self._spread(self._rank(self._from_questions, questions), task, doctors)

    def explain(self, task: Task, doctors: np.ndarray, lists: np.ndarray) -> Reasons:
        return self._explain(self._rank(self._from_doctors, doctors), task, lists)

    def explain_experts(self, task: Task, questions: np.ndarray, lists: np.ndarray) -> Reasons:
        return self._explain(self._rank(self._from_questions, questions), task, lists)

    def candidates(self, task: Task, doctors: np.ndarray) -> np.ndarray:
        shortlist = self._rank(self._from_doctors, doctors).shortlist
        return shortlist.others.where(shortlist.open[..., _head(task)], -1).cpu().numpy()

    def embeddings(self) -> dict[str, Tensor]:
        return self._embeddings

    @cached_property
    def _from_doctors(self) -> Side:
        return self._evidence.from_doctors()

    @cached_property
    def _from_questions(self) -> Side:
        return self._evidence.from_questions()

    @cached_property
    @torch.no_grad()
    def _embeddings(self) -> dict[str, Tensor]:
        text = torch.from_numpy(self._evidence.texts.vectors).to(self._evidence.device)
        return self._encoder(CutGraph.of(self._evidence), text)

    @torch.no_grad()
    def _rank(self, side: Side, anchors: np.ndarray) -> Ranked:
        """Both tasks and their reasons are asked for in turn, so the latest ranking is kept."""
        if self._latest and self._latest.side is side and np.array_equal(self._latest.anchors, anchors):
            return self._latest
        shortlist = side.shortlist(anchors)
        scores = self._judge(side.anchor, shortlist.features)
        if self._encoder.heads[side.anchor].any():
            rows = torch.from_numpy(anchors).to(scores.device)
            scores += self._encoder.score(self._embeddings, side.anchor, rows, shortlist.others)
        log_shares = scores.where(shortlist.open, -1e4).log_softmax(1).clamp(min=FLOOR + 1)
        self._latest = Ranked(side, anchors.copy(), shortlist, log_shares)
        return self._latest

    def _judge(self, anchor: str, features: Tensor) -> Tensor:
        pairs = features.flatten(0, -2)
        parts = pairs.split(PAIRS_AT_ONCE) if pairs.is_cpu else [pairs]
        return torch.cat([self._rankers[anchor](part) for part in parts]).view(*features.shape[:-1], 2)

    def _spread(self, ranked: Ranked, task: Task, columns: np.ndarray) -> Tensor:
        side, anchors, shortlist, log_shares = ranked
        scores = (side.prior + FLOOR).repeat(len(anchors), 1)
        shares = log_shares[..., _head(task)].where(shortlist.open[..., _head(task)], FLOOR)
        scores.scatter_reduce_(1, shortlist.others, shares, "amax")
        return scores if np.array_equal(columns, np.arange(scores.shape[1])) else scores[:, columns]

    @torch.no_grad()
    def _explain(self, ranked: Ranked, task: Task, lists: np.ndarray) -> Reasons:
        def judge(features: Tensor) -> Tensor:
            return self._judge(ranked.side.anchor, features)[..., _head(task)]

        eligible = ranked.shortlist.open[..., _head(task)]
        return self._explainer.explain(
            ranked.side.anchor, ranked.anchors, ranked.shortlist, eligible, lists, judge
        )


def _head(task: Task) -> int:
    return list(TASKS).index(task)
