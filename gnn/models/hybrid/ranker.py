"""One head and its network at work: from anchors to their candidates' scores."""

import numpy as np
import torch

from ...compiled import compiled
from .heads import Head, Ranked
from .kernel.pair_features import PAIR_FEATURES, PATH_UNIT
from .network.scoring import ScoringNetwork

FLOOR = -29.0  # below every candidate
BARRED = -1e4
WHOLE_FIELD = 20  # fewer questions that name a specialty get less of its share, lest one top every list
NAMED = [feature.name for feature in PAIR_FEATURES].index("specialty named")


class Ranker:
    """`own_field` applies the rule for newcomers."""

    def __init__(self, head: Head, network: ScoringNetwork, own_field: bool) -> None:
        self.head, self.network, self._own_field = head, network, own_field
        self._screener, self._ensemble = network.merged(with_messages=False), network.merged()
        self.latest: Ranked | None = None
        self._version = -1

    def rank(self, anchors: np.ndarray) -> Ranked:
        """Both tasks and their reasons are asked for in turn, so the latest ranking is kept."""
        version = self.head.evidence.state.version
        if self._version != version or not (self.latest and np.array_equal(self.latest.anchors, anchors)):
            self.latest = None  # or two would be in memory
            self.latest, self._version = self._rank(anchors.copy()), version
        return self.latest

    def scores(self, anchors: np.ndarray, task: int) -> np.ndarray:
        """Anchors x all nodes. Those that are not candidates follow, in the mixture's order."""
        ranked, count = self.rank(anchors), self.head.evidence.state.nodes[self.head.other].count
        scores = _below_candidates(ranked.shortlist.rough, count)
        rows, slots = np.nonzero(ranked.shortlist.is_open[..., task])
        scores[rows, ranked.shortlist.nodes[rows, slots]] = ranked.scores[rows, slots, task]
        return scores

    @torch.inference_mode()
    @np.errstate(invalid="ignore")  # the caller says so if scores are not finite
    def _rank(self, anchors: np.ndarray) -> Ranked:
        shortlist = self.head.shortlist(anchors)
        scores = _log_shares(self._screen(shortlist.features), shortlist.is_open)

        # With messages, the network shares out again what the best candidates hold.
        k = min(self.head.rerank_top_k, scores.shape[1])
        best = np.arange(len(anchors))[:, None], np.maximum(scores[..., 0], scores[..., 1]).argsort()[:, -k:]
        messages = np.zeros((*shortlist.nodes.shape, len(self.network.message_reasons)), np.float32)
        witnesses = np.full(shortlist.nodes.shape, -1)
        reranked, messages[best], witnesses[best] = self._rerank(
            anchors, shortlist.nodes[best], shortlist.features[best]
        )
        scores[best] = _log_shares(reranked, shortlist.is_open[best]) + _log_sums(scores[best])

        by_specialty, named = np.zeros_like(shortlist.is_open), shortlist.features[..., NAMED]
        if self._own_field and named.any():
            scores, by_specialty = _with_own_field(scores, named, shortlist.is_open)
        return Ranked(anchors, shortlist, np.maximum(scores, FLOOR), messages, witnesses, by_specialty)

    def _screen(self, features: np.ndarray) -> np.ndarray:
        """Without messages. It picks the candidates that are worth those."""
        pairs = torch.from_numpy(features.reshape(-1, features.shape[2])).to(self.network.device)
        return self._screener(pairs).cpu().numpy().reshape(*features.shape[:2], 2)

    def _rerank(self, anchors: np.ndarray, nodes: np.ndarray, features: np.ndarray) -> list[np.ndarray]:
        """Their scores, messages and witnesses."""
        subgraphs, witnesses = self.head.subgraphs(anchors, nodes, features)
        batch = subgraphs.batch(self.network.device)
        messages = self.network.messages(batch)
        scores = self._ensemble(torch.cat([batch.candidates, messages], 1))
        found = scores.cpu().numpy(), messages.cpu().numpy(), witnesses
        return [each.reshape(*nodes.shape, *each.shape[1:]) for each in found]


@compiled
def _below_candidates(rough: np.ndarray, count: int) -> np.ndarray:
    """A fourth root keeps small values apart, as a logarithm would, and is quicker."""
    scores = np.empty((len(rough), count), np.float32)
    for row in range(len(rough)):
        for node in range(count):
            scores[row, node] = np.sqrt(np.sqrt(min(rough[row, node], np.float32(1)))) + np.float32(FLOOR - 1)
    return scores


@compiled
def _log_sums(scores: np.ndarray) -> np.ndarray:
    """Lists x 1 x tasks: the log of the sum of the candidates' exponentials."""
    sums = np.empty((len(scores), 1, scores.shape[2]), np.float32)
    for at in range(len(scores)):
        for task in range(scores.shape[2]):
            most, total = scores[at, :, task].max(), 0.0
            for score in scores[at, :, task]:
                total += np.exp(score - most)
            sums[at, 0, task] = most + np.log(total)
    return sums


def _log_shares(scores: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """A softmax over each list's open candidates."""
    scores = np.ascontiguousarray(np.where(is_open, scores, BARRED), np.float32)
    return scores - _log_sums(scores)


def _with_own_field(
    scores: np.ndarray, named: np.ndarray, is_open: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give part of a newcomer's attention to the questions that name their specialty, in the model's order.

    No history can teach this for a specialty that has not come before. The feature `named` tells that part.
    """
    is_named = (named > 0)[..., None] & is_open
    part = PATH_UNIT * np.expm1(named.max(1))[:, None, None]
    part = part * (is_named.sum(1, np.float32, keepdims=True) / WHOLE_FIELD).clip(max=1)
    general = scores + np.log1p(-part)
    # Half the log: the newest of the field should lead it, but not take all of its part.
    in_field = np.where(is_named, _log_shares(scores / 2, is_named) + np.log(part.clip(min=1e-30)), BARRED)
    is_owed = is_named & (in_field > general)
    general[is_named] = np.logaddexp(general[is_named], in_field[is_named])
    return general, is_owed
