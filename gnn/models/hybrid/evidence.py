"""Find candidates cheaply, and describe only those to the ranker."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...algebra.rows import largest
from ...data.eligibility import Eligibility
from ...data.snapshot import Snapshot
from ..base import Context
from . import features
from .features import Feature
from .links import Similarity, Table
from .pairs import Link, pair_evidence
from .signals import Signals, doctor_signals, prior, question_signals
from .texts import Texts

BY_READERS = (features.REGRESSION, features.READERS_LATELY)
BY_CONTENT = (
    features.WORDS,
    features.WORDS_ANSWERED,
    features.TOPIC_READ,
    features.ASKER,
    features.CITES_YOU,
)
BY_FIELD = features.SPECIALTY_WORDS
SHARES = {"seen": 0.075, "prior": 0.275, "readers": 0.35, "content": 0.3}
PATH_UNIT, COSINE_UNIT = 0.002, 0.2  # evidence counts on a log scale from here up


class Shortlist(NamedTuple):
    """Anchors x candidates. `open` says, for view and for answer, whether the pair is eligible."""

    others: Tensor
    places: Tensor  # the position of each candidate in the source that found it
    open: Tensor
    pairs: Tensor  # the features of the pair, without those of its two nodes


class Evidence:
    """All that the ranker may know at one moment, seen from doctors or from questions."""

    def __init__(
        self, snapshot: Snapshot, rules: Eligibility, texts: Texts, context: Context, candidates: int
    ) -> None:
        self.snapshot, self.texts, self.device = snapshot, texts, context.device
        self.signals = {"doctor": doctor_signals(snapshot), "question": question_signals(snapshot)}
        self.nodes = {kind: _stacked(signals, context.device) for kind, signals in self.signals.items()}
        self.links = pair_evidence(snapshot, texts, context)
        self.rules = rules
        self._candidates = candidates

    @cached_property
    def pair_columns(self) -> list[Feature]:
        return [feature for feature, link in self.links.items() for _ in range(_width(link))]

    @cached_property
    def columns(self) -> list[Feature]:
        """What the ranker reads: the pair's features on two scales, the doctor's, and the question's."""
        return [*self.pair_columns, *self.pair_columns, *self.signals["doctor"], *self.signals["question"]]

    def from_doctors(self, listable: np.ndarray | None = None) -> "Side":
        shown = self.rules.questions["view"] if listable is None else listable
        order = prior(self.signals["question"])
        done = self.rules.done["view"], self.rules.done["answer"]
        return Side("doctor", self.links, self.nodes, *done, self._on_device(order * shown), self._candidates)

    def from_questions(self) -> "Side":
        order = prior(self.signals["doctor"])
        links = {name: link.flipped for name, link in self.links.items()}
        done = self.rules.done["view"].T.tocsr(), self.rules.done["answer"].T.tocsr()
        order = self._on_device(order * self.rules.routable)
        return Side("question", links, self.nodes, *done, order, self._candidates)

    def _on_device(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)


@dataclass(frozen=True, eq=False)
class Side:
    """`prior` orders the other side's nodes for everyone alike, and is zero for those never listed."""

    anchor: str
    links: dict[Feature, Link]
    nodes: dict[str, Tensor]
    seen: sp.csr_array
    done: sp.csr_array
    prior: Tensor
    size: int

    @torch.no_grad()
    def shortlist(self, anchors: np.ndarray) -> Shortlist:
        blocks = {
            name: link.block(anchors, self.prior.device)
            for name, link in self.links.items()
            if not (isinstance(link, Similarity) or link.empty)
            and (name == BY_FIELD or not isinstance(link, Table))
        }
        others, places, eligible = self._candidates(anchors, blocks)
        rows = torch.from_numpy(anchors).to(others.device)
        pairs = torch.cat(self._pair_features(rows, others, blocks, eligible[..., 0]))
        return Shortlist(others, places, eligible, pairs.permute(1, 2, 0))

    def inputs(self, anchors: np.ndarray, shortlist: Shortlist, slots: Tensor) -> Tensor:
        """All features of the candidates in some `slots` of each list, in the order of `columns`."""
        picked = torch.arange(len(anchors), device=slots.device)[:, None], slots
        own = self.nodes[self.anchor][anchors, None].expand(-1, slots.shape[1], -1)
        ends = own, self.nodes[self.other][shortlist.others[picked]]
        return torch.cat([shortlist.pairs[picked], *(ends if self.anchor == "doctor" else ends[::-1])], -1)

    @property
    def other(self) -> str:
        return "question" if self.anchor == "doctor" else "doctor"

    def _candidates(
        self, anchors: np.ndarray, blocks: dict[Feature, Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each source in turn adds its best nodes among those that are still free."""
        free = (self.prior > 0).float().repeat(len(anchors), 1)
        free[self._cells(self.done, anchors)] = 0
        base = (self.prior * 1e-4).expand_as(free)
        sources = {
            "seen": blocks.get(features.SEEN_VIEWED, torch.zeros_like(self.prior)),
            "prior": self.prior,
            "readers": _blend(blocks, BY_READERS, base),
            "content": _blend(blocks, (*BY_CONTENT, BY_FIELD), base).clamp_(min=1e-9).mul_(self.prior**0.25),
        }
        found = []
        for name, scores in sources.items():
            values, others = largest(scores * free, min(round(self.size * SHARES[name]), free.shape[1]))
            free.scatter_(1, others, free.gather(1, others) * (values <= 0))
            if name == "seen":
                free[self._cells(self.seen, anchors)] = 0
            eligible = torch.stack([(values > 0) & (name != "seen"), values > 0], -1)
            found.append((others, torch.arange(others.shape[1], device=others.device), eligible))
        others, places, eligible = zip(*found, strict=True)
        return torch.cat(others, 1), torch.cat(places), torch.cat(eligible, 1)

    def _pair_features(
        self, rows: Tensor, others: Tensor, blocks: dict[Feature, Tensor], unseen: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Features x anchors x candidates: on their own scale, and as a share of the list's best."""
        columns, units = [], []
        for name, link in self.links.items():
            if isinstance(link, Similarity | Table):
                columns += link.at(rows, others).unbind(-1)
                units += [COSINE_UNIT] * _width(link)
            else:
                columns.append(blocks[name].gather(1, others) if name in blocks else others * 0.0)
                units.append(PATH_UNIT)
        values = torch.stack(columns)
        best = (values * unseen).amax(2, keepdim=True).clamp_(min=1e-4)
        logs = (values.abs() / values.new_tensor(units)[:, None, None]).log1p_().copysign_(values)
        return logs, values.div_(best).clamp_(-1, 2)

    def _cells(self, pairs: sp.csr_array, anchors: np.ndarray) -> tuple[Tensor, ...]:
        return tuple(torch.from_numpy(side).long().to(self.prior.device) for side in pairs[anchors].nonzero())


def _blend(blocks: dict[Feature, Tensor], names: tuple[Feature, ...], base: Tensor) -> Tensor:
    total = base.clone(memory_format=torch.contiguous_format)
    for block in (blocks[name] for name in names if name in blocks):
        total.addcmul_(block, 1 / block.amax(1, keepdim=True).clamp(min=1e-9))
    return total


def _stacked(signals: Signals, device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(list(signals.values()), 1, dtype=np.float32)).to(device)


def _width(link: Link) -> int:
    return link.first.shape[1] * link.second.shape[1] if isinstance(link, Similarity) else 1
