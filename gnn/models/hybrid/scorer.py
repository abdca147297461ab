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
from .reasons import Explainer, Judged

FLOOR = -30.0  # below every candidate
BARRED = -1e4
HEARING = 64  # candidates of a list that get messages
LISTS_AT_ONCE = 16  # the ranker's activations then stay in the processor's cache


class Ranked(NamedTuple):
    anchors: np.ndarray
    shortlist: Shortlist
    messages: Tensor
    log_shares: Tensor
    by_specialty: Tensor  # which shares are mostly owed to the newcomers' rule


class Head:
    """One ranker on one side. A score is the log of a candidate's share of the list's next event."""

    def __init__(self, side: Side, ranker: Ranker, embedded: "Embedded | None" = None) -> None:
        self.side, self._ranker, self._embedded = side, ranker, embedded
        self._explainer = Explainer(side, ranker.message_width)
        self._latest: Ranked | None = None

    def score(self, task: Task, anchors: np.ndarray, columns: np.ndarray) -> Tensor:
        """The nodes that are not candidates follow, by prior."""
        ranked, task_index = self.rank(anchors), _index(task)
        scores = (self.side.prior + FLOOR).repeat(len(anchors), 1)
        shares = ranked.log_shares[..., task_index].where(ranked.shortlist.open[..., task_index], FLOOR)
        scores.scatter_reduce_(1, ranked.shortlist.others, shares, "amax")
        return scores if np.array_equal(columns, np.arange(scores.shape[1])) else scores[:, columns]

    @torch.no_grad()
    def explain(self, task: Task, anchors: np.ndarray, lists: np.ndarray) -> Reasons:
        _, shortlist, messages, _, by_specialty = self.rank(anchors)
        ranker, index = self._ranker, _index(task)
        judged = Judged(anchors, shortlist, messages, shortlist.open[..., index], by_specialty[..., index])
        return self._explainer.explain(judged, lists, lambda x: ranker.finish(ranker.project(x))[..., index])

    @torch.no_grad()
    def rank(self, anchors: np.ndarray) -> Ranked:
        """Both tasks and their reasons are asked for in turn, so the latest ranking is kept."""
        if self._latest and np.array_equal(self._latest.anchors, anchors):
            return self._latest
        shortlist = self.side.shortlist(anchors)
        added = self._embedded.score(self.side.anchor, anchors, shortlist.others) if self._embedded else 0
        offsets = torch.where(shortlist.open, 0, BARRED) + added
        log_shares = (self._screen(anchors, shortlist) + offsets).log_softmax(1)
        messages = log_shares.new_zeros(*shortlist.others.shape, self._ranker.message_width)
        if self._ranker.conv:
            self._pass_messages(anchors, shortlist, offsets, log_shares, messages)
        named = shortlist.named if self.side.anchor == "doctor" else shortlist.named * 0
        log_shares, by_specialty = _with_own_field(log_shares, named[..., None] * shortlist.open)
        self._latest = Ranked(
            anchors.copy(), shortlist, messages, log_shares.clamp(min=FLOOR + 1), by_specialty
        )
        return self._latest

    def _screen(self, anchors: np.ndarray, shortlist: Shortlist) -> Tensor:
        """The ranker without messages. A node's features pass its first layer once, not for each pair."""
        ranker, width = self._ranker, shortlist.pairs.shape[-1]
        own = ranker.project(
            self.side.nodes[self.side.anchor][anchors, None], self._columns(self.side.anchor)
        )
        size, scores = LISTS_AT_ONCE if own.is_cpu else len(own), []
        for pairs, others, mine in zip(
            *(x.split(size) for x in (shortlist.pairs, shortlist.others, own)), strict=True
        ):
            projected = ranker.project(pairs, slice(width)).add_(mine)
            scores.append(ranker.finish(projected.add_(embedding(others, self._projected_others))))
        return torch.cat(scores)

    def _pass_messages(
        self, anchors: np.ndarray, shortlist: Shortlist, offsets: Tensor, log_shares: Tensor, messages: Tensor
    ) -> None:
        """The whole network shares out again what the best candidates hold. It fills the last two arguments."""
        slots = log_shares.amax(2).topk(min(HEARING, log_shares.shape[1])).indices
        best = torch.arange(len(anchors), device=slots.device)[:, None], slots
        features = self.side.inputs(anchors, shortlist, slots)
        data = self.side.subgraphs(anchors, shortlist.others[best]).batch(features)
        messages[best] = self._ranker.hear(data).unflatten(0, slots.shape)
        scores = self._ranker.finish(self._ranker.project(torch.cat([features, messages[best]], -1)))
        log_shares[best] = (scores + offsets[best]).log_softmax(1) + log_shares[best].logsumexp(1, True)

    @cached_property
    def _projected_others(self) -> Tensor:
        return self._ranker.project(self.side.nodes[self.side.other], self._columns(self.side.other))

    def _columns(self, kind: str) -> slice:
        doctor, question = (self.side.nodes[each].shape[1] for each in ("doctor", "question"))
        end = len(self.side.columns)
        return (
            slice(end - question - doctor, end - question) if kind == "doctor" else slice(end - question, end)
        )


class Embedded:
    """GraphSAGE on the whole snapshot, computed when it is first needed."""

    def __init__(self, encoder: Encoder, evidence: Evidence) -> None:
        self._encoder, self._evidence = encoder, evidence

    @cached_property
    @torch.no_grad()
    def embeddings(self) -> dict[str, Tensor]:
        text = torch.from_numpy(self._evidence.texts.vectors).to(self._evidence.device)
        return self._encoder(CutGraph.of(self._evidence).to(text.device), text)

    def score(self, anchor: str, anchors: np.ndarray, others: Tensor) -> Tensor:
        return self._encoder.score(
            self.embeddings, anchor, torch.from_numpy(anchors).to(others.device), others
        )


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
        shortlist = self._lists.rank(doctors).shortlist
        return shortlist.others.where(shortlist.open[..., _index(task)], -1).cpu().numpy()

    def embeddings(self) -> dict[str, Tensor]:
        return self._embedded.embeddings if self._embedded else {}


def _with_own_field(log_shares: Tensor, named: Tensor) -> tuple[Tensor, Tensor]:
    """Give part of a newcomer's attention to the questions that name their specialty, in the model's order.

    No history can teach this for a specialty that has not come before. `named` is that part, or zero.
    """
    part = named.amax(1, keepdim=True)
    general = log_shares + (-part).log1p()
    in_field = (log_shares / 2).where(named > 0, BARRED).log_softmax(1) + part.log()
    return torch.logaddexp(general, in_field), in_field > general


def _index(task: Task) -> int:
    return list(TASKS).index(task)
