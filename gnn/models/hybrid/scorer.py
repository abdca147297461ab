"""The default model bound to a snapshot."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from ...data.relations import TASKS, Task
from ..base import Reasons, Scorer
from .encoder import Encoder
from .evidence import Evidence, Shortlist, Side
from .graph import CutGraph
from .ranker import Ranker
from .reasons import Explainer

FLOOR = -30.0  # below every candidate
LISTS_AT_ONCE = 16  # the ranker's activations then stay in the processor's cache


class Ranked(NamedTuple):
    side: Side
    anchors: np.ndarray
    shortlist: Shortlist
    log_shares: Tensor


class HybridScorer(Scorer):
    """A candidate's score is the log of its share of the list's next event; the rest follow, by prior."""

    def __init__(self, evidence: Evidence, rankers: dict[str, Ranker], encoder: Encoder) -> None:
        self._evidence, self._rankers, self._encoder = evidence, rankers, encoder
        self._explainer = Explainer(evidence)
        self._projected: dict[str, Tensor] = {}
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
        scores = self._judge(side, anchors, shortlist)
        if self._encoder.heads[side.anchor].any():
            rows = torch.from_numpy(anchors).to(scores.device)
            scores += self._encoder.score(self._embeddings, side.anchor, rows, shortlist.others)
        log_shares = scores.where(shortlist.open, -1e4).log_softmax(1).clamp(min=FLOOR + 1)
        self._latest = Ranked(side, anchors.copy(), shortlist, log_shares)
        return self._latest

    def _judge(self, side: Side, anchors: np.ndarray, shortlist: Shortlist) -> Tensor:
        """The ranker on whole shortlists. A node's features pass its first layer once, not for each pair."""
        ranker, width = self._rankers[side.anchor], shortlist.pairs.shape[-1]
        middle = width + side.nodes["doctor"].shape[1]
        columns = {"doctor": slice(width, middle), "question": slice(middle, None)}
        if side.anchor not in self._projected:
            self._projected[side.anchor] = ranker.project(side.nodes[side.other], columns[side.other])
        own = ranker.project(side.nodes[side.anchor][anchors, None], columns[side.anchor])
        size, scores = LISTS_AT_ONCE if own.is_cpu else len(own), []
        for pairs, others, mine in zip(
            *(x.split(size) for x in (shortlist.pairs, shortlist.others, own)), strict=True
        ):
            projected = ranker.project(pairs, slice(width)).add_(mine)
            scores.append(ranker.finish(projected.add_(embedding(others, self._projected[side.anchor]))))
        return torch.cat(scores)

    def _spread(self, ranked: Ranked, task: Task, columns: np.ndarray) -> Tensor:
        side, anchors, shortlist, log_shares = ranked
        scores = (side.prior + FLOOR).repeat(len(anchors), 1)
        shares = log_shares[..., _head(task)].where(shortlist.open[..., _head(task)], FLOOR)
        scores.scatter_reduce_(1, shortlist.others, shares, "amax")
        return scores if np.array_equal(columns, np.arange(scores.shape[1])) else scores[:, columns]

    @torch.no_grad()
    def _explain(self, ranked: Ranked, task: Task, lists: np.ndarray) -> Reasons:
        side, anchors, shortlist, _ = ranked
        ranker, eligible = self._rankers[side.anchor], shortlist.open[..., _head(task)]
        return self._explainer.explain(
            side, anchors, shortlist, eligible, lists, lambda x: ranker(x)[..., _head(task)]
        )


def _head(task: Task) -> int:
    return list(TASKS).index(task)
