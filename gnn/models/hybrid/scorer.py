"""The default model bound to a snapshot."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ...data.relations import DAY, Task
from ...threads import cached
from ..base import Reasons
from ..shortlisting import Shortlisting
from .encoder import PAIR
from .evidence import Evidence, Side
from .features import placement
from .head import Embedded, Head
from .network import Network
from .ranker import Ranker
from .tiers import QUICK_SHARE, Tiers, regulars
from .visits import VisitSide

MIN_VISITS = 30  # with fewer lists to learn from, the head for the horizon serves the visit too


def knows_visits(learned: Mapping[str, Any]) -> bool:
    return learned.get("visit lists", 0) >= MIN_VISITS


@dataclass(frozen=True, eq=False)
class HybridScorer(Shortlisting):
    """A head is made when it is first needed, so that a job pays only for the evidence that it reads.

    `own_field` applies the rule for newcomers. GraphSAGE adds to the scores only given the `whole_graph`.
    """

    evidence: Evidence
    network: Network
    learned: Mapping[str, Any]
    own_field: bool
    at_visit: bool = False
    whole_graph: bool = True

    def for_visit(self) -> Self:
        """As in training, the slow state is older than the visit, and messages tell what has come since."""
        if self.at_visit or not knows_visits(self.learned):
            return self
        midnight, known = self.evidence.snapshot.now // DAY * DAY, vars(self.evidence)
        shared = {name: known[name] for name in ("signals", "nodes", "exporter") if name in known}
        return replace(
            self, evidence=replace(self.evidence, slow_until=midnight).knowing(**shared), at_visit=True
        )

    def score(self, task: Task, doctors: np.ndarray, questions: np.ndarray) -> Tensor:
        return self._lists.score(task, doctors, questions)

    def score_experts(self, task: Task, questions: np.ndarray, doctors: np.ndarray) -> Tensor:
        return self._experts.score(task, questions, doctors)

    def explain(self, task: Task, doctors: np.ndarray, lists: np.ndarray) -> Reasons:
        return self._lists.explain(task, doctors, lists)

    def explain_experts(self, task: Task, questions: np.ndarray, lists: np.ndarray) -> Reasons:
        return self._experts.explain(task, questions, lists)

    def shortlist(self, task: Task, doctors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._lists.shortlist(task, doctors)

    @property
    def row_width(self) -> int:
        return (self._lists.full if isinstance(self._lists, Tiers) else self._lists).row_width

    def embeddings(self) -> dict[str, Tensor]:
        return self._embedded.embeddings if self._embedded else {}

    @cached
    def _lists(self) -> Head | Tiers:
        if self.at_visit:
            visitors = VisitSide.of(self.evidence)
            ranker = self.evidence.for_all(
                "visit ranker",
                lambda: self._placed("visit", placement(self.learned["visit features"], visitors.columns)),
            )
            return self._head(visitors, ranker)
        side = self.evidence.from_doctors()
        if not side.is_searched or (is_regular := regulars(self.evidence)).all():
            return self._for_horizon(side)
        return Tiers(self._for_horizon(side), self._for_horizon(replace(side, depth=QUICK_SHARE)), is_regular)

    @cached
    def _experts(self) -> Head:
        return self._for_horizon(self.evidence.from_questions())

    @cached
    def _embedded(self) -> Embedded | None:
        """None unless GraphSAGE earned its place."""
        encoder = self.network.encoder
        if not (encoder.is_trained and self.whole_graph):
            return None
        return Embedded(encoder.placed(self._node_placements()), self.evidence)

    def _for_horizon(self, side: Side) -> Head:
        pair = placement(self._saved_features()["pair"], side.pair_columns)
        whole = torch.block_diag(pair, pair, *self._node_placements().values())  # as in `Side.columns`
        return self._head(side, self._placed(side.anchor, whole), self._embedded)

    def _placed(self, name: str, placement: Tensor) -> Ranker:
        """A copy of the ranker that finds each feature by its name, wherever this release puts it."""
        return self.network.ranker(name).placed(placement).to(self.evidence.device).frozen()

    def _head(self, side: Side, ranker: Ranker, embedded: Embedded | None = None) -> Head:
        if self.evidence.design > 1:
            side = replace(side, weights=self.learned["mixtures"][side.anchor])
        return Head(
            side,
            ranker if side.depth == 1 else ranker.first_member(),
            embedded,
            self.own_field and side.anchor == "doctor",
        )

    def _node_placements(self) -> dict[str, Tensor]:
        return {
            kind: placement(self._saved_features()[kind], [*self.evidence.signals[kind]]) for kind in PAIR
        }

    def _saved_features(self) -> dict[str, list[str]]:
        """The pair's names come twice, then the doctor's, then the question's."""
        names, widths = self.learned["features"], self.learned["widths"]
        first_of_question = len(names) - widths["question"]
        first_of_doctor = first_of_question - widths["doctor"]
        return {
            "pair": names[: first_of_doctor // 2],
            "doctor": names[first_of_doctor:first_of_question],
            "question": names[first_of_question:],
        }
