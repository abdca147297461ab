"""One head and its network at work: from anchors to their candidates' scores."""

import numpy as np
import torch
from torch import Tensor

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
        self._screener, self._ensemble = network.merged(1, with_messages=False), network.merged()
        self._latest: tuple[int, Ranked] | None = None

    def rank(self, anchors: np.ndarray) -> Ranked:
        """Both tasks and their reasons are asked for in turn, so the latest ranking is kept."""
        version = self.head.evidence.state.version
        if not (
            self._latest and self._latest[0] == version and np.array_equal(self._latest[1].anchors, anchors)
        ):
            self._latest = None
            self._latest = version, self._rank(anchors.copy())
        return self._latest[1]

    def scores(self, anchors: np.ndarray, task: int) -> np.ndarray:
        """Anchors x all nodes. Those that are not candidates follow, in the mixture's order."""
        ranked, count = self.rank(anchors), self.head.evidence.state.nodes[self.head.other].count
        scores = _below_candidates(ranked.shortlist.rough, count)
        rows, slots = np.nonzero(ranked.shortlist.is_open[..., task])
        scores[rows, ranked.shortlist.nodes[rows, slots]] = ranked.scores[rows, slots, task]
        return scores

    @torch.inference_mode()
    def _rank(self, anchors: np.ndarray) -> Ranked:
        shortlist = self.head.shortlist(anchors)
        offsets = torch.from_numpy(np.where(shortlist.is_open, 0, np.float32(BARRED)))
        scores = (self._screen(shortlist.features) + offsets).log_softmax(1)

        # The whole network shares out again what the best candidates hold.
        slots = scores.amax(2).topk(min(self.head.rerank_top_k, scores.shape[1]), sorted=False).indices.numpy()
        best = np.arange(len(anchors))[:, None], slots
        messages = np.zeros((*shortlist.nodes.shape, len(self.network.message_reasons)), np.float32)
        witnesses = np.full(shortlist.nodes.shape, -1)
        reranked, messages[best], witnesses[best] = self._rerank(
            anchors, shortlist.nodes[best], shortlist.features[best]
        )
        scores[best] = (reranked + offsets[best]).log_softmax(1) + scores[best].logsumexp(1, True)

        by_specialty, named = np.zeros_like(shortlist.is_open), shortlist.features[..., NAMED]
        if self._own_field and named.any():
            shares = PATH_UNIT * np.expm1(named)[..., None] * shortlist.is_open
            scores, by_specialty = _with_own_field(scores, torch.from_numpy(shares))
        return Ranked(anchors, shortlist, scores.clamp(min=FLOOR).numpy(), messages, witnesses, by_specialty)

    def _screen(self, features: np.ndarray) -> Tensor:
        """By one member and without messages. It picks the candidates that are worth the whole network."""
        pairs = torch.from_numpy(features.reshape(-1, features.shape[2])).to(self.network.device)
        return self._screener(pairs).view(*features.shape[:2], 2).cpu()

    def _rerank(
        self, anchors: np.ndarray, nodes: np.ndarray, features: np.ndarray
    ) -> tuple[Tensor, np.ndarray, np.ndarray]:
        subgraphs, witnesses = self.head.subgraphs(anchors, nodes, features)
        batch = subgraphs.batch(self.network.device)
        messages = self.network.messages(batch)
        scores = self._ensemble(torch.cat([batch.candidates, messages], 1)).view(*nodes.shape, 2).cpu()
        return scores, messages.cpu().numpy().reshape(*nodes.shape, -1), witnesses.reshape(nodes.shape)


@compiled
def _below_candidates(rough: np.ndarray, count: int) -> np.ndarray:
    """A fourth root keeps small values apart, as a logarithm would, and is quicker."""
    scores = np.empty((len(rough), count), np.float32)
    for row in range(len(rough)):
        for node in range(count):
            scores[row, node] = np.sqrt(np.sqrt(min(rough[row, node], np.float32(1)))) + np.float32(FLOOR - 1)
    return scores


def _with_own_field(scores: Tensor, named: Tensor) -> tuple[Tensor, np.ndarray]:
    """Give part of a newcomer's attention to the questions that name their specialty, in the model's order.

    No history can teach this for a specialty that has not come before. `named` is that part, or zero.
    """
    part = named.amax(1, keepdim=True) * ((named > 0).sum(1, keepdim=True) / WHOLE_FIELD).clamp(max=1)
    general = scores + (-part).log1p()
    # Half the log: the newest of the field should lead it, but not take all of its part.
    in_field = (scores / 2).where(named > 0, BARRED).log_softmax(1) + part.log()
    return torch.logaddexp(general, in_field), (in_field > general).numpy()
