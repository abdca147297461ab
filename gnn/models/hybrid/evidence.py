"""Find candidates cheaply, and describe only those to the ranker."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...data.eligibility import Eligibility
from ...data.relations import VIEWED
from ...data.snapshot import Snapshot
from ...features.fast_state import FastState
from ..base import Context
from . import features
from .candidates import SEEN_SHARE, Blocks, Candidates, Mixture, choose, fixed_sources
from .features import Feature
from .links import Similarity, Table
from .pairs import Link, pair_evidence
from .signals import Signals, doctor_signals, pages, prior, question_signals
from .subgraphs import BY_READERS, BY_WORDS, SubgraphExporter, Subgraphs
from .texts import Texts

PATH_UNIT, COSINE_UNIT = 0.002, 0.2  # evidence counts on a log scale from here up
CROWD = 5


class Shortlist(NamedTuple):
    """`Candidates`, with the features of each pair but not of its two nodes."""

    others: Tensor
    places: Tensor
    open: Tensor
    pairs: Tensor
    named: Tensor  # how much it counts that the question names the doctor's specialty


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that the ranker may know at one moment, seen from doctors or from questions.

    The slow state, which says which questions go together, leaves out the reading after `slow_until`.
    """

    snapshot: Snapshot
    rules: Eligibility
    texts: Texts
    context: Context
    candidates: int
    design: int
    slow_until: float = np.inf

    @property
    def device(self) -> torch.device:
        return self.context.device

    @cached_property
    def signals(self) -> dict[str, Signals]:
        return {"doctor": doctor_signals(self.snapshot), "question": question_signals(self.snapshot)}

    @cached_property
    def nodes(self) -> dict[str, Tensor]:
        return {kind: _stacked(signals, self.device) for kind, signals in self.signals.items()}

    @cached_property
    def links(self) -> dict[Feature, Link]:
        return pair_evidence(self.snapshot, self.texts, self.context, self.design, self.slow_until)

    @cached_property
    def readers(self) -> np.ndarray:
        return np.bincount(self.snapshot.evidence(VIEWED)["target"], minlength=len(self.snapshot.questions))

    @cached_property
    def crowded(self) -> np.ndarray:
        """Only such questions are called alike by their readers: with fewer, it tells what an asker read."""
        return self.readers >= CROWD

    @cached_property
    def exporter(self) -> SubgraphExporter:
        return SubgraphExporter(self.snapshot, self.texts, FastState.of(self.snapshot))

    def from_doctors(self, listable: np.ndarray | None = None) -> "Side":
        order = self._prior("question", self.rules.questions["view"] if listable is None else listable)
        return Side(self, "doctor", self.links, self.nodes, *self._done, order)

    def from_questions(self) -> "Side":
        links = {name: link.flipped for name, link in self.links.items()}
        seen, done = (pairs.T.tocsr() for pairs in self._done)
        return Side(
            self, "question", links, self.nodes, seen, done, self._prior("doctor", self.rules.routable)
        )

    @property
    def _done(self) -> tuple[sp.csr_array, sp.csr_array]:
        return self.rules.done["view"], self.rules.done["answer"]

    def _prior(self, kind: str, listable: np.ndarray) -> Tensor:
        return torch.from_numpy(prior(self.signals[kind]) * listable).to(self.device)


@dataclass(frozen=True, eq=False)
class Side:
    """The evidence as seen from the nodes of one type, its anchors.

    `prior` orders the other side's nodes for everyone alike, and is zero for those never listed.
    `weights` are those of the candidates' `Mixture`.
    """

    evidence: Evidence
    anchor: str
    links: dict[Feature, Link]
    nodes: dict[str, Tensor]
    seen: sp.csr_array
    done: sp.csr_array
    prior: Tensor
    weights: dict[str, float] = field(default_factory=dict)

    @property
    def other(self) -> str:
        return "question" if self.anchor == "doctor" else "doctor"

    @property
    def exporter(self) -> SubgraphExporter:
        return self.evidence.exporter

    @cached_property
    def now(self) -> float:
        return self.evidence.snapshot.now

    @cached_property
    def mixture(self) -> Mixture:
        shares = pages(self.evidence.signals[self.other], (self.prior > 0).cpu().numpy())
        return Mixture(
            {name: torch.from_numpy(x).to(self.prior.device) for name, x in shares.items()}, self.prior
        )

    @cached_property
    def pair_columns(self) -> list[Feature]:
        return [feature for feature, link in self.links.items() for _ in range(_width(link))]

    @cached_property
    def columns(self) -> list[Feature]:
        """What the ranker reads: the pair's features on two scales, the doctor's, and the question's."""
        signals = self.evidence.signals
        return [*self.pair_columns, *self.pair_columns, *signals["doctor"], *signals["question"]]

    @torch.no_grad()
    def shortlist(self, anchors: np.ndarray) -> Shortlist:
        blocks, (free, unseen), size = self.blocks(anchors), self.free(anchors), self.evidence.candidates
        seen = blocks.get(features.SEEN_VIEWED, torch.zeros_like(self.prior)), round(size * SEEN_SHARE)
        if self.evidence.design == 1:
            sources = fixed_sources(blocks, self.prior, len(anchors), size)
        else:
            sources = {"mixture": (self.mixture.scores(self.weights, blocks, unseen), size - seen[1])}
        return self.describe(anchors, blocks, choose({"seen": seen} | sources, free, unseen))

    def blocks(self, anchors: np.ndarray) -> Blocks:
        """Anchors x all other nodes, for the evidence that is cheap to have whole."""
        return {
            name: link.block(anchors, self.prior.device)
            for name, link in self.links.items()
            if not (isinstance(link, Similarity) or link.empty)
            and (name == features.SPECIALTY_WORDS or not isinstance(link, Table))
        }

    def free(self, anchors: np.ndarray) -> tuple[Tensor, Tensor]:
        """Anchors x all other nodes: which pairs may be listed to answer, and which also to view."""
        done, seen = (
            torch.from_numpy(x[anchors].toarray()).to(self.prior.device) for x in (self.done, self.seen)
        )
        return ~done & (self.prior > 0), ~seen & (self.prior > 0)

    def describe(self, anchors: np.ndarray, blocks: Blocks, candidates: Candidates) -> Shortlist:
        """The pairs' features come on their own scale, and then as a share of the list's best."""
        others, columns, units = candidates.others, [], []
        rows, nothing = torch.from_numpy(anchors).to(others.device), others * 0.0
        gathered = {name: block.gather(1, others) for name, block in blocks.items()}
        for name, link in self.links.items():
            if isinstance(link, Similarity | Table):
                columns += link.at(rows, others).unbind(-1)
                units += [COSINE_UNIT] * _width(link)
            else:
                columns.append(gathered.get(name, nothing))
                units.append(PATH_UNIT)
        values = torch.stack(columns)
        best = (values * candidates.open[..., 0]).amax(2, keepdim=True).clamp_(min=1e-4)
        logs = (values.abs() / values.new_tensor(units)[:, None, None]).log1p_().copysign_(values)
        pairs = torch.cat([logs, values.div_(best).clamp_(-1, 2)]).permute(1, 2, 0)
        return Shortlist(*candidates, pairs, gathered.get(features.SPECIALTY_NAMED, nothing))

    def inputs(self, anchors: np.ndarray, shortlist: Shortlist, slots: Tensor) -> Tensor:
        """All features of the candidates in some `slots` of each list, in the order of `columns`."""
        picked = torch.arange(len(anchors), device=slots.device)[:, None], slots
        own = self.nodes[self.anchor][anchors, None].expand(-1, slots.shape[1], -1)
        ends = own, self.nodes[self.other][shortlist.others[picked]]
        return torch.cat([shortlist.pairs[picked], *(ends if self.anchor == "doctor" else ends[::-1])], -1)

    def subgraphs(self, anchors: np.ndarray, others: Tensor) -> Subgraphs:
        return self.exporter.around(self.anchor, anchors, others.cpu().numpy(), self.now)

    def witnesses(self, doctors: np.ndarray, questions: Tensor, subgraphs: Subgraphs) -> Tensor:
        """For each candidate, the doctor's read with the strongest edge to it that may be shown, or -1."""
        reads = self.exporter.reads_behind(doctors, subgraphs.sources.numpy())
        listed, edges, crowded = (
            questions.cpu().numpy()[..., None],
            subgraphs.edges.numpy(),
            self.evidence.crowded,
        )
        usable = (edges[..., BY_WORDS] > 0) | (
            (edges[..., BY_READERS] > 0) & crowded[reads] & crowded[listed]
        )
        usable &= (reads >= 0) & (reads != listed) & self.evidence.rules.questions["view"][reads]
        strongest = np.take_along_axis(np.where(usable, reads, -1), usable.argmax(-1, keepdims=True), -1)
        return torch.from_numpy(strongest[..., 0]).to(questions)


def _stacked(signals: Signals, device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(list(signals.values()), 1, dtype=np.float32)).to(device)


def _width(link: Link) -> int:
    return link.first.shape[1] * link.second.shape[1] if isinstance(link, Similarity) else 1
