"""Why a pair scored well: take each kind of evidence away, and see how far the score falls."""

from typing import NamedTuple

import numpy as np
import torch

from ...compiled import compiled
from ...data.relations import DAY
from ...data.rules import CROWD
from ..base import Reasons
from .heads import Head, Ranked
from .kernel import profile
from .kernel.naming import Feature
from .kernel.site import SPECIALTY
from .network.scoring import ScoringNetwork


class Grounds(NamedTuple):
    """One of `features` has to bear a reason out. It may name a `node` from a `part` of the profile."""

    features: tuple[str, ...] = ()
    node: str = ""
    part: int = -1


BY_SPECIALTY = Grounds(("specialty specialty readers", "specialty specialty words"))
BY_PAPER = Grounds(("cites_you",), "publication", profile.OWN_PAPERS)
BY_ANSWER = Grounds(("answered_similar words",), "question", profile.ANSWERED)
FOR_DOCTORS = {
    "cites_you": BY_PAPER,
    "similar": Grounds(("similar words", "similar readers"), "question", profile.READ),
    "answered_similar": BY_ANSWER,
    "topic": Grounds(("topic read",), "topic", profile.TOPICS_READ),
    "same_paper": Grounds(("same_paper",), "publication", profile.PAPERS),
    "asker": Grounds(("asker",)),
    "specialty": BY_SPECIALTY,
    "trending": Grounds(),
    "new": Grounds(),
}
# Others see why a doctor was picked as an expert, so those reasons rest on public acts alone.
FOR_EXPERTS = {
    "cites_you": BY_PAPER,
    "answered_similar": BY_ANSWER,
    "topic": Grounds(("topic answered",), "topic", profile.TOPICS_ANSWERED),
    "specialty": BY_SPECIALTY,
    "active": Grounds(),
}
OTHERS = ("seen", "fallback", "predicted")
# Personal evidence that lifts the log of a share this much is the reason, whatever else does.
REAL_GAIN = 0.15
SMALLEST_GAIN = 0.01
USUAL_STRIDE = 8  # the usual candidate is the mean of every eighth


class Explainer:
    """A reason is given by its place among `FOR_DOCTORS` or `FOR_EXPERTS`, and then `OTHERS`."""

    def __init__(self, head: Head, network: ScoringNetwork) -> None:
        self._head, self._evidence = head, head.evidence
        self._score, self._device = network.merged(), network.device
        self._is_list = head.other == "question"
        kinds = FOR_DOCTORS if self._is_list else FOR_EXPERTS
        self._codes = np.array([*kinds, *OTHERS], object)
        self._number = {code: number for number, code in enumerate(self._codes)}
        self._grounds = [*kinds.values(), *(Grounds() for _ in OTHERS)]
        self._parts = np.array([grounds.part for grounds in self._grounds])

        of_messages = [each if self._is_list else "answered_similar" for each in network.message_reasons]
        inputs = [*head.features, *(Feature("", reason) for reason in of_messages)]
        self._words = [each.name for each in inputs].index("similar words")
        # Kinds x inputs: which are taken away together, and which can bear a kind out.
        self._owned = np.array([[each.reason == code for each in inputs] for code in kinds])
        self._bearing = np.array([[each.name in x.features for each in inputs] for x in kinds.values()], "f4")
        self._is_personal = self._bearing.any(1)

    def explain(self, ranked: Ranked, lists: np.ndarray, task: int) -> Reasons:
        anchors, site, number = ranked.anchors, self._evidence.site, self._number
        candidates = np.where(ranked.shortlist.is_open[..., task], ranked.shortlist.nodes, -1)
        matches = lists[:, :, None] == candidates[:, None]
        listed = np.arange(len(anchors))[:, None], matches.argmax(2)
        doctors, questions = self._head.pairs(anchors, lists)
        messaged = ranked.witnesses[listed].ravel()

        inputs = self._inputs(ranked, listed).reshape(lists.size, -1)
        is_borne_out = self._is_borne_out(inputs, doctors, questions, messaged)
        gains = self._gains(inputs, self._usual(ranked, task), is_borne_out, task)
        # A reason about the doctor says more than one about the question.
        gains *= self._is_personal | (gains[:, self._is_personal].max(1, keepdims=True) < REAL_GAIN)
        reasons = np.where(gains.max(1) > SMALLEST_GAIN, gains.argmax(1), number["predicted"])
        reasons[ranked.by_specialty[listed][..., task].ravel()] = number["specialty"]
        if self._is_list:
            # Being asked counts as activity, but a question that nobody has read draws no readers.
            unread = (reasons == number["trending"]) & (site.graph.events.readers.sizes[questions] == 0)
            is_recent = site.graph.created_at[questions[unread]] > site.now - site.horizon_days * DAY
            reasons[unread] = np.where(is_recent, number["new"], number["predicted"])
            # Its own topics and papers would bear out any other reason.
            reasons[~ranked.shortlist.is_open[listed][..., 0].ravel()] = number["seen"]
        reasons[~matches.any(2).ravel()] = number["fallback"]
        ids = self._witnesses(reasons, doctors, questions, messaged)
        return Reasons(self._codes[reasons].reshape(lists.shape), ids.reshape(lists.shape))

    def _inputs(self, ranked: Ranked, cells: tuple[np.ndarray | slice, ...]) -> np.ndarray:
        return np.concatenate([ranked.shortlist.features[cells], ranked.messages[cells]], -1)

    def _usual(self, ranked: Ranked, task: int) -> np.ndarray:
        """Lists x inputs."""
        cells = np.s_[:, ::USUAL_STRIDE]
        is_open = ranked.shortlist.is_open[cells][:, None, :, task].astype(np.float32)
        return (is_open / is_open.sum(2, keepdims=True).clip(min=1) @ self._inputs(ranked, cells))[:, 0]

    def _is_borne_out(
        self, inputs: np.ndarray, doctors: np.ndarray, questions: np.ndarray, messaged: np.ndarray
    ) -> np.ndarray:
        """Pairs x kinds. Without a crowd, readers or a specialty would tell what one doctor has read."""
        site, found = self._evidence.site, (inputs.clip(min=0) @ self._bearing.T > 0) | ~self._is_personal
        peers = self._evidence.slow.group_sizes[site.fields.groups[doctors, SPECIALTY]]
        found[:, self._number["specialty"]] &= peers >= CROWD
        if self._is_list:
            similar = found[:, self._number["similar"]]
            similar &= (inputs[:, self._words] > 0) | (site.graph.events.readers.sizes[questions] >= CROWD)
            similar |= messaged >= 0
        return found

    @torch.inference_mode()
    def _gains(
        self, inputs: np.ndarray, usual: np.ndarray, is_borne_out: np.ndarray, task: int
    ) -> np.ndarray:
        """Pairs x kinds: what the score owes to each kind of evidence being above the usual candidate's."""
        pairs, kinds = np.nonzero(is_borne_out)
        variants = _without(inputs, usual, self._owned, pairs, kinds)
        scores = self._score(torch.from_numpy(variants).to(self._device)).cpu().numpy()[:, task]
        gains = np.zeros(is_borne_out.shape, np.float32)
        gains[pairs, kinds] = scores[pairs] - scores[len(inputs) :]
        return gains

    def _witnesses(
        self, reasons: np.ndarray, doctors: np.ndarray, questions: np.ndarray, messaged: np.ndarray
    ) -> np.ndarray:
        """The id behind each reason that names one. A reason with none that may be shown is withdrawn."""
        ids, rows = np.full(len(reasons), None, object), np.flatnonzero(self._parts[reasons] >= 0)
        parts = self._parts[reasons[rows]]
        nodes = self._head.witnesses(doctors[rows], questions[rows], parts)
        # The slow state does not know today's shared readers.
        nodes = np.where((nodes < 0) & (parts == profile.READ), messaged[rows], nodes)
        reasons[rows[nodes < 0]] = self._number["predicted"]
        for reason in set(reasons[rows[nodes >= 0]].tolist()):
            is_its = reasons[rows] == reason
            ids[rows[is_its]] = self._evidence.state.nodes[self._grounds[reason].node].ids[nodes[is_its]]
        return ids


@compiled
def _without(
    inputs: np.ndarray, usual: np.ndarray, owned: np.ndarray, pairs: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """The inputs, and then some pairs' again, each with one kind set to what is usual in its list."""
    variants = np.empty((len(inputs) + len(pairs), inputs.shape[1]), np.float32)
    for at, variant in enumerate(variants):
        is_changed = at >= len(inputs)
        pair = pairs[at - len(inputs)] if is_changed else at
        own, is_owned = inputs[pair], owned[kinds[at - len(inputs)] if is_changed else 0]
        typical = usual[pair * len(usual) // len(inputs)] if is_changed else own
        for column in range(len(own)):
            variant[column] = typical[column] if is_owned[column] else own[column]
    return variants
