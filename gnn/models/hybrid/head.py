"""One head of the network at work: from anchors to their candidates' scores and reasons."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from ...data.relations import TASKS, Task
from ...threads import cached
from ..base import Reasons
from .candidates import TINY
from .encoder import Encoder
from .evidence import Evidence, Shortlist, Side
from .graph import CutGraph
from .ranker import Ranker
from .reasons import Explainer, Judged

FLOOR = -30.0  # below every candidate
BARRED = -1e4
HEARING = 64  # candidates of a list that get messages
WHOLE_FIELD = 20  # fewer questions that name a specialty get less of its part, lest one top every list
PAIRS_AT_ONCE = 4096  # the ranker's activations then stay in the processor's cache


class Ranked(NamedTuple):
    anchors: np.ndarray
    shortlist: Shortlist
    messages: Tensor
    witnesses: Tensor  # the read behind each candidate's strongest edge, or -1
    log_shares: Tensor
    by_specialty: Tensor  # which shares are mostly owed to the newcomers' rule


class Embedded:
    """GraphSAGE on the whole snapshot, computed when it is first needed."""

    def __init__(self, encoder: Encoder, evidence: Evidence) -> None:
        self._encoder, self._evidence = encoder.to(evidence.device), evidence

    @cached
    @torch.no_grad()
    def embeddings(self) -> dict[str, Tensor]:
        text = torch.from_numpy(self._evidence.texts.vectors).to(self._evidence.device)
        return self._encoder(CutGraph.of(self._evidence).to(text.device), text)

    def score(self, anchor: str, anchors: np.ndarray, others: Tensor) -> Tensor:
        return self._encoder.score(
            self.embeddings, anchor, torch.from_numpy(anchors).to(others.device), others
        )


class Head:
    """One ranker on one side. A score is the log of a candidate's share of the list's next event.

    `own_field` applies the rule for newcomers, `_with_own_field`. Only full depth gets messages.
    """

    def __init__(self, side: Side, ranker: Ranker, embedded: Embedded | None, own_field: bool) -> None:
        self._side, self._ranker, self._embedded = side, ranker, embedded
        self._own_field, self.device = own_field, side.prior.device
        self.row_width = side.size * len(side.pair_columns) if side.is_searched else len(side.prior)
        self._explainer = Explainer(side, ranker)
        self._latest: Ranked | None = None

    def score(self, task: Task, anchors: np.ndarray, columns: np.ndarray) -> Tensor:
        """The nodes that are not candidates follow, by their rough chances or else by prior."""
        ranked, task_index = self._rank(anchors), _index(task)
        if (rest := ranked.shortlist.rest) is None:
            scores = (self._side.prior + FLOOR).repeat(len(anchors), 1)
        else:
            scores = rest.clamp(TINY, 1).log_().add_(FLOOR)
        shares = ranked.log_shares[..., task_index].where(ranked.shortlist.open[..., task_index], -torch.inf)
        scores.scatter_reduce_(1, ranked.shortlist.others, shares, "amax")
        return scores if np.array_equal(columns, np.arange(scores.shape[1])) else scores[:, columns]

    def shortlist(self, task: Task, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranked = self._rank(anchors)
        is_open, shares = ranked.shortlist.open[..., _index(task)], ranked.log_shares[..., _index(task)]
        others, shares = ranked.shortlist.others.where(is_open, -1), shares.where(is_open, -torch.inf)
        return others.cpu().numpy(), shares.cpu().numpy()

    @torch.no_grad()
    def explain(self, task: Task, anchors: np.ndarray, lists: np.ndarray) -> Reasons:
        _, shortlist, messages, witnesses, _, by_specialty = self._rank(anchors)
        index = _index(task)
        eligible = shortlist.open[..., index]
        judged = Judged(anchors, shortlist, messages, witnesses, eligible, by_specialty[..., index])
        return self._explainer.explain(judged, lists, index)

    @torch.no_grad()
    def _rank(self, anchors: np.ndarray) -> Ranked:
        """Both tasks and their reasons are asked for in turn, so the latest ranking is kept."""
        if self._latest and np.array_equal(self._latest.anchors, anchors):
            return self._latest
        shortlist = self._side.shortlist(anchors)
        added = self._embedded.score(self._side.anchor, anchors, shortlist.others) if self._embedded else 0
        offsets = torch.where(shortlist.open, 0, BARRED) + added
        log_shares = (self._screen(anchors, shortlist) + offsets).log_softmax(1)
        messages = log_shares.new_zeros(*shortlist.others.shape, self._ranker.message_width)
        witnesses, by_specialty = torch.full_like(shortlist.others, -1), torch.zeros_like(shortlist.open)
        ranked = Ranked(anchors.copy(), shortlist, messages, witnesses, log_shares, by_specialty)
        if self._ranker.message_width and self._side.depth == 1:
            self._pass_messages(ranked, offsets)
        if self._own_field and shortlist.named.any():
            log_shares, by_specialty = _with_own_field(
                log_shares, shortlist.named[..., None] * shortlist.open
            )
        self._latest = ranked._replace(log_shares=log_shares.clamp(min=FLOOR + 1), by_specialty=by_specialty)
        return self._latest

    def _screen(self, anchors: np.ndarray, shortlist: Shortlist) -> Tensor:
        """The ranker without messages. A node's features pass its first layer once, not for each pair."""
        ranker, width = self._ranker, shortlist.pairs.shape[-1]
        own = ranker.project(
            self._side.nodes[self._side.anchor][anchors, None], self._columns(self._side.anchor)
        )
        size, scores = -(-PAIRS_AT_ONCE // shortlist.others.shape[1]) if own.is_cpu else len(own), []
        for pairs, others, mine in zip(
            *(x.split(size) for x in (shortlist.pairs, shortlist.others, own)), strict=True
        ):
            projected = ranker.project(pairs, slice(width)).add_(mine)
            if self._side.nodes[self._side.other].shape[1]:  # at a visit, the nodes have no features
                projected.add_(self._project_others(others))
            scores.append(ranker.finish(projected))
        return torch.cat(scores)

    def _pass_messages(self, ranked: Ranked, offsets: Tensor) -> None:
        """The whole network shares out again, in place, what the best candidates hold."""
        anchors, shortlist, messages, witnesses, log_shares, _ = ranked
        slots = log_shares.amax(2).topk(min(HEARING, log_shares.shape[1])).indices
        best = torch.arange(len(anchors), device=slots.device)[:, None], slots
        features = self._side.inputs(anchors, shortlist, slots)
        subgraphs = self._side.subgraphs(anchors, shortlist.others[best])
        messages[best] = self._ranker.hear(subgraphs.batch(features)).unflatten(0, slots.shape)
        if self._side.anchor == "doctor":
            witnesses[best] = self._side.witnesses(anchors, shortlist.others[best], subgraphs)
        scores = self._ranker.finish(self._ranker.project(torch.cat([features, messages[best]], -1)))
        log_shares[best] = (scores + offsets[best]).log_softmax(1) + log_shares[best].logsumexp(1, True)

    def _project_others(self, others: Tensor) -> Tensor:
        """Doctors are many, and few of them are ever candidates."""
        if self._side.other == "question":
            return embedding(others, self._projected_questions)
        return self._ranker.project(self._side.nodes["doctor"][others], self._columns("doctor"))

    @cached
    def _projected_questions(self) -> Tensor:
        return self._ranker.project(self._side.nodes["question"], self._columns("question"))

    def _columns(self, kind: str) -> slice:
        doctor, question = (self._side.nodes[each].shape[1] for each in ("doctor", "question"))
        end = len(self._side.columns)
        return (
            slice(end - question - doctor, end - question) if kind == "doctor" else slice(end - question, end)
        )


def _with_own_field(log_shares: Tensor, named: Tensor) -> tuple[Tensor, Tensor]:
    """Give part of a newcomer's attention to the questions that name their specialty, in the model's order.

    No history can teach this for a specialty that has not come before. `named` is that part, or zero.
    """
    part = named.amax(1, keepdim=True) * ((named > 0).sum(1, keepdim=True) / WHOLE_FIELD).clamp(max=1)
    general = log_shares + (-part).log1p()
    # Half the log: the newest of the field should lead it, but not take all of its part.
    in_field = (log_shares / 2).where(named > 0, BARRED).log_softmax(1) + part.log()
    return torch.logaddexp(general, in_field), in_field > general


def _index(task: Task) -> int:
    return list(TASKS).index(task)
