"""The default model beside a graph that keeps changing.

It reads what training reads at a cut. The slow state stays as it was at the start, later questions join it
as they were posted, and the fast state takes in every event. A doctor's profile is made when they are ranked.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from ...data.eligibility import Eligibility
from ...data.live import BLANK, Difference, LiveGraph
from ...data.relations import ABOUT, ASKED, CITES
from ...data.snapshot import Snapshot
from ...features.fast_state import FastState
from ...features.live_terms import LiveTerms, only_questions, with_rows
from ...features.mending import follow_events
from ..base import Scorer
from ..following import Following
from .evidence import Evidence, stacked
from .pairs import Profiles, Subjects, peers_of
from .readers import Peers
from .scorer import HybridScorer
from .signals import question_signals
from .subgraphs import SubgraphExporter
from .texts import Texts
from .visits import PAGES

READERS_DEPTH = 2  # doctors who are ranked, for each reader who is wanted
POSTED = (ABOUT, CITES, ASKED)  # what comes with a question


class SlowState:
    """What is kept of a scorer for the visit. Its snapshot is not."""

    def __init__(self, scorer: HybridScorer) -> None:
        evidence = scorer.evidence
        self.now, self.texts, self.tallies = evidence.snapshot.now, evidence.texts, evidence.tallies
        self.doctor_nodes = evidence.nodes["doctor"]
        self.doctor_signals = dict(
            zip(evidence.signals.pop("doctor"), self.doctor_nodes.cpu().numpy().T, strict=True)
        )
        self.readership = evidence.subjects.readership
        self.profiles = Profiles.of(
            evidence.history, evidence.subjects, evidence.design, torch.float16, turned=True
        )
        self.context, self.candidates, self.design = evidence.context, evidence.candidates, evidence.design
        parts = {name: getattr(scorer, name) for name in ("network", "learned", "own_field")}
        self.scorer = partial(HybridScorer, **parts, at_visit=True, whole_graph=False)

    def forget(self, doctors: np.ndarray) -> None:
        self.profiles.forget(doctors)
        for values in (*self.doctor_signals.values(), *self.tallies.authors.values(), self.doctor_nodes):
            values[doctors] = 0


class HybridFollowing(Following):
    def __init__(
        self,
        graph: LiveGraph,
        terms: LiveTerms,
        state: FastState,
        slow: SlowState,
        read: Callable[[Snapshot, sp.csr_array], Texts],
    ) -> None:
        """`read` gives the texts of some questions."""
        self._graph, self._terms, self._slow, self._read = graph, terms, slow, read
        self._state, self._texts = state, slow.texts
        self._common: dict[str, Any] = {}
        self._unread = slow.texts.differ(terms.counts())

    def take(self, difference: Difference) -> None:
        follow_events(self._state, self._graph, difference)
        self._common.pop(PAGES, None)
        if len(doctors := difference.touched("doctor", ())):
            vars(self).pop("_peers", None)
            if (is_gone := self._graph.nodes["doctor"].index[doctors].str.startswith(BLANK)).any():
                self._slow.forget(doctors[is_gone])
        if len(questions := difference.touched("question", [ABOUT, CITES])) or any(
            len(side.edges[ASKED]) for side in (difference.before, difference.after)
        ):
            vars(self).pop("_of_questions", None)
            self._common.clear()
            self._unread[questions] = True

    def of_doctors(self, part: Snapshot, doctors: np.ndarray) -> Scorer:
        evidence = self._evidence(part, Eligibility(part, up_to_now=True), self._slow.candidates, doctors)
        return self._slow.scorer(evidence.knowing(peers=self._peers, common=self._common))

    def of_questions(self, part: Snapshot, readers: int = 0) -> Scorer:
        rules = Eligibility(part, up_to_now=True)
        if readers:
            rules.routable = rules.served
        evidence = self._evidence(part, rules, max(self._slow.candidates, READERS_DEPTH * readers))
        return self._slow.scorer(evidence.knowing(profiles=self._slow.profiles))

    def _evidence(
        self, part: Snapshot, rules: Eligibility, candidates: int, members: np.ndarray | None = None
    ) -> Evidence:
        slow, known = self._slow, self._of_questions
        evidence = Evidence(part, rules, self._texts, slow.context, candidates, slow.design, members=members)
        return evidence.knowing(**known, readers=self._state.readers.counts)

    @cached_property
    def _of_questions(self) -> dict[str, Any]:
        """The parts of the evidence that change with any question. They cost nothing for its events."""
        slow, site = self._slow, replace(self._graph.part(POSTED), now=self._slow.now)
        self._texts = self._current_texts()
        signals = question_signals(site, slow.tallies)
        return {
            "subjects": Subjects.of(site, self._texts, slow.readership),
            "signals": {"doctor": slow.doctor_signals, "question": signals},
            "nodes": {"doctor": slow.doctor_nodes, "question": stacked(signals, slow.context.device)},
            "exporter": SubgraphExporter(site, self._texts, self._state),
        }

    def _current_texts(self) -> Texts:
        if not self._unread.any():
            return self._texts
        rows, unread = np.flatnonzero(self._unread), only_questions(self._graph, self._unread)
        fresh, vectors = self._read(unread, self._terms.counts()[rows]), self._texts.vectors.copy()
        vectors[rows], self._unread[:] = fresh.vectors, False
        counts = with_rows(self._texts.counts, rows, fresh.counts)
        return Texts(self._graph.nodes["question"].index, counts, vectors, self._slow.texts)

    @cached_property
    def _peers(self) -> Peers:
        return peers_of(self._graph.part(), self._slow.profiles, self._slow.readership)
