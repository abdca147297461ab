"""The three heads' way through the kernel: from anchors to candidates, their features and their edges.

An *anchor* is the doctor or question whose list is wanted. Training and serving both come through here.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from .evidence.evidence import Evidence
from .kernel.edges import LIKENESS_WIDTH, READER_WIDTH, event_edges, reader_edges
from .kernel.event_index import EventIndex
from .kernel.experts import describe_experts, find_experts, likeness_to
from .kernel.mixture import GUESSES, Candidates, Guesses, Mixture
from .kernel.naming import Feature
from .kernel.node_features import DOCTOR_FEATURES, QUESTION_FEATURES, describe_doctors, describe_questions
from .kernel.pair_features import PAIR_FEATURES, PAIR_VALUES, scale_pairs
from .kernel.profile import Profile
from .kernel.questions import find_questions
from .kernel.site import SiteArrays
from .kernel.visit_features import VISIT_FEATURES, describe_visits, sort_pages
from .kernel.witnesses import find_witnesses
from .network.messages import EdgeType
from .network.subgraphs import EVENTS, READERS, Subgraphs

SEEN_SHARE = 0.075  # of the candidates
NARROW_CANDIDATES = 96
VISIT_SIZES = 8, 56, 32


class Shortlist(NamedTuple):
    """The kernel's `Candidates`, with all their features: lists x candidates x the head's `features`."""

    nodes: np.ndarray
    is_open: np.ndarray
    rough: np.ndarray
    features: np.ndarray


class Ranked(NamedTuple):
    """Lists x candidates. A score is the log of a candidate's share of its list's next event, by task."""

    anchors: np.ndarray
    shortlist: Shortlist
    scores: np.ndarray
    messages: np.ndarray
    witnesses: np.ndarray  # the read behind each candidate's strongest edge, or -1
    by_specialty: np.ndarray  # which scores are mostly owed to the rule for newcomers


class Scratch(NamedTuple):
    profile: Profile
    events: EventIndex
    guesses: Guesses
    mixture: Mixture


class Head(ABC):
    """For one thread at a time. `sizes` are the places for what was just read, pages and the mixture."""

    name: ClassVar[str]
    other: ClassVar[str] = "question"  # the type of its candidates
    features: ClassVar[list[Feature]] = [*PAIR_FEATURES, *DOCTOR_FEATURES, *QUESTION_FEATURES]
    edge_types: ClassVar[tuple[EdgeType, ...]] = (EVENTS,)
    rerank_top_k: ClassVar[int] = 48  # candidates of a list that get messages

    def __init__(self, evidence: Evidence, candidates: int, weights: Mapping[str, float]) -> None:
        self.evidence, self._weights = evidence, weights
        self._standings = evidence.slow.standings[self.other]
        self._most = round(candidates * SEEN_SHARE), 0, candidates - round(candidates * SEEN_SHARE)
        self._made_for, self._described_at = list[int](), -1

    @property
    def sizes(self) -> list[int]:
        return [min(size, self.evidence.state.nodes[self.other].count) for size in self._most]

    def shortlist(self, anchors: np.ndarray) -> Shortlist:
        site, anchors = self.evidence.site, anchors.astype(np.int64)
        found = self._candidates(site, anchors)
        features = np.zeros((*found.nodes.shape, len(self.features)), np.float32)
        scale_pairs(found.values, found.is_open, features)
        self._describe(site, anchors, found.nodes, features[..., len(PAIR_FEATURES) :])
        return Shortlist(found.nodes, found.is_open, found.rough, features)

    def subgraphs(
        self, anchors: np.ndarray, nodes: np.ndarray, features: np.ndarray
    ) -> tuple[Subgraphs, np.ndarray]:
        """Of some candidates of each anchor, with the read behind each one's strongest edge, or -1."""
        site, scratch, pairs = self.evidence.site, self._scratch(), self.pairs(anchors, nodes)
        events = event_edges(site, scratch.events, *pairs, self.other == "doctor")
        readers = np.empty(0, np.int32), np.empty((0, READER_WIDTH + LIKENESS_WIDTH), np.float32)
        if READERS in self.edge_types:
            readers = reader_edges(site, scratch.profile, *pairs)
        rows = features.reshape(nodes.size, -1), events.events, events.features, readers[1]
        return Subgraphs(*rows, events.sources, events.targets, readers[0]), events.witnesses

    def pairs(self, anchors: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Doctors and questions, from a row of nodes for each anchor."""
        owners, others = np.repeat(anchors.astype(np.int64), nodes.shape[1]), nodes.astype(np.int64).ravel()
        return (owners, others) if self.other == "question" else (others, owners)

    def witnesses(self, doctors: np.ndarray, questions: np.ndarray, parts: np.ndarray) -> np.ndarray:
        scratch = self._scratch()
        return find_witnesses(self.evidence.site, scratch.profile, scratch.events, doctors, questions, parts)

    def likelihoods(self, hits: Mapping[int, np.ndarray]) -> pd.DataFrame:
        """What each part of the mixture gives some anchors' hits. The index is a hit's share of its list."""
        _, _, guesses, mixture = self._scratch()
        names = [*self._standings.names, *GUESSES]
        rows, shares = [np.empty((0, len(names)))], list[float]()
        for anchor, nodes in hits.items():
            self._find(self.evidence.site, np.array([anchor], np.int64), self._empty(1))
            guessed = guesses.values[:-1, nodes].T.clip(min=0) ** 2 * mixture.tilt[nodes, None]
            rows.append(
                np.hstack([self._standings.shares(nodes), guessed / guesses.totals[:-1].clip(min=1e-20)])
            )
            shares += [1 / len(nodes)] * len(nodes)
        return pd.DataFrame(np.vstack(rows), shares, names)

    @abstractmethod
    def _find(self, site: SiteArrays, anchors: np.ndarray, found: Candidates) -> np.ndarray | None: ...

    def _candidates(self, site: SiteArrays, anchors: np.ndarray) -> Candidates:
        found = self._empty(len(anchors))
        self._find(site, anchors, found)
        return found

    def _describe(
        self, site: SiteArrays, anchors: np.ndarray, nodes: np.ndarray, columns: np.ndarray
    ) -> None:
        """Fills in the features that are not the pair's."""
        ends = anchors[:, None], nodes
        doctors, questions = ends if self.other == "question" else ends[::-1]
        columns[..., : len(DOCTOR_FEATURES)] = self._node_features(site, "doctor", doctors)
        columns[..., len(DOCTOR_FEATURES) :] = self._node_features(site, "question", questions)

    def _node_features(self, site: SiteArrays, kind: str, nodes: np.ndarray) -> np.ndarray:
        """Lists share most of their candidates, so those are described once until the state changes."""
        if kind != self.other:
            return self._computed(site, kind, nodes.ravel())[:, None]
        if self._described_at != self.evidence.state.version:
            self._described_at = self.evidence.state.version
            self._table = self._computed(site, kind, nodes[0, :1])
            self._table_rows = np.full(self.evidence.state.nodes[kind].capacity, -1, np.int32)
        if len(missing := np.unique(nodes[self._table_rows[nodes] < 0])):
            self._table_rows[missing] = len(self._table) + np.arange(len(missing))
            self._table = np.vstack([self._table, self._computed(site, kind, missing)])
        return self._table[self._table_rows[nodes]]

    def _computed(self, site: SiteArrays, kind: str, nodes: np.ndarray) -> np.ndarray:
        describe, names = DESCRIPTIONS[kind]
        features = np.empty((len(nodes), len(names)), np.float32)
        standings = self.evidence.slow.standings[kind]
        describe(site, np.ascontiguousarray(nodes), features)
        orders = features[:, 1 - len(standings.names) :]
        orders[:] = np.log1p(standings.places(orders))
        return features

    def _empty(self, lists: int) -> Candidates:
        shape, capacity = (lists, sum(self.sizes)), self.evidence.state.nodes[self.other].capacity
        values = np.zeros((*shape, len(PAIR_VALUES)), np.float32)
        rough = np.empty((lists, capacity), np.float32)
        return Candidates(np.full(shape, -1), np.zeros((*shape, 2), bool), values, rough)

    def _scratch(self) -> Scratch:
        nodes, site = self.evidence.state.nodes, self.evidence.site
        made_for = [*(each.capacity for each in nodes.values()), self._standings.forgotten]
        if self._made_for != made_for:
            capacity = nodes[self.other].capacity
            guesses = Guesses.empty(capacity, sum(self._most))
            mixture = self._standings.mixture(self._weights, capacity)
            self._made_for = made_for
            self._kept = Scratch(Profile.empty(site), EventIndex.empty(site), guesses, mixture)
        return self._kept


class HorizonHead(Head):
    """A doctor's questions for the coming days."""

    name = "horizon"

    def _find(self, site: SiteArrays, anchors: np.ndarray, found: Candidates) -> None:
        profile, _, guesses, mixture = self._scratch()
        seen, paged, _ = self.sizes
        on_top, listable = self._on_top(site), self._listable(site, anchors)
        find_questions(site, profile, guesses, mixture, on_top, (seen, paged), anchors, listable, found)

    def _listable(self, site: SiteArrays, doctors: np.ndarray) -> np.ndarray:
        """So that no candidate is spent on a question that is kept from the doctor."""
        placements = self.evidence.state.placements
        if not placements.is_restricted:
            return site.graph.visible[None]
        return placements.shown_to("view", doctors) & site.graph.visible

    def _on_top(self, site: SiteArrays) -> np.ndarray:
        return np.empty(0, np.float32)


class NarrowHead(HorizonHead):
    """A doctor's few questions to read, from their row of `among`. Few candidates are then enough."""

    rerank_top_k = 24

    def __init__(self, evidence: Evidence, candidates: int, weights: Mapping[str, float]) -> None:
        super().__init__(evidence, candidates, weights)
        self._most, self.among = (0, 0, min(candidates, NARROW_CANDIDATES)), np.empty((0, 0), bool)

    def _listable(self, site: SiteArrays, doctors: np.ndarray) -> np.ndarray:
        blanks = len(site.graph.visible) - self.among.shape[1]
        return np.pad(self.among, [(0, 0), (0, blanks)]) & super()._listable(site, doctors)


class VisitHead(HorizonHead):
    """A doctor's questions for the next hour."""

    name = "visit"
    features: ClassVar[list[Feature]] = [*PAIR_FEATURES, *VISIT_FEATURES]
    edge_types = EVENTS, READERS
    rerank_top_k = 64  # messages decide more here

    def __init__(self, evidence: Evidence, candidates: int, weights: Mapping[str, float]) -> None:
        super().__init__(evidence, candidates, weights)
        self._most, self._sorted_at = VISIT_SIZES, -1

    def _on_top(self, site: SiteArrays) -> np.ndarray:
        if self._sorted_at != self.evidence.state.version:
            self._places, self._best_places = sort_pages(site.graph)
            self._sorted_at = self.evidence.state.version
        return self._best_places

    def _describe(
        self, site: SiteArrays, anchors: np.ndarray, nodes: np.ndarray, columns: np.ndarray
    ) -> None:
        describe_visits(site.graph, site.now, self._places, anchors, nodes, columns)


class ExpertsHead(Head):
    """A question's doctors."""

    name = "experts"
    other = "doctor"

    def _find(self, site: SiteArrays, anchors: np.ndarray, found: Candidates) -> np.ndarray:
        _, _, guesses, mixture = self._scratch()
        distinct, rows = np.unique(anchors, return_inverse=True)
        likeness = likeness_to(site, distinct)[rows]
        askable, placements = site.graph.routable[None], self.evidence.state.placements
        if placements.closed[anchors].any():
            askable = askable & placements.audiences(anchors, askable.shape[1])
        find_experts(site, guesses, mixture, self.sizes[0], anchors, likeness, askable, found)
        return likeness

    def _candidates(self, site: SiteArrays, anchors: np.ndarray) -> Candidates:
        found = self._empty(len(anchors))
        likeness = self._find(site, anchors, found)
        describe_experts(site, self._scratch().profile, anchors, likeness, _by_node(found.nodes), found)
        return found


def _by_node(nodes: np.ndarray) -> np.ndarray:
    """The list and slot of each candidate, in the order of their nodes."""
    return np.ascontiguousarray(np.argwhere(nodes >= 0)[np.argsort(nodes[nodes >= 0])])


HEADS = HorizonHead, ExpertsHead, VisitHead
DESCRIPTIONS = {
    "doctor": (describe_doctors, DOCTOR_FEATURES),
    "question": (describe_questions, QUESTION_FEATURES),
}
