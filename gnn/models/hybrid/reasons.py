"""Why a pair scored well: take each kind of evidence away, and see how far the score falls."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..base import Reasons
from . import features
from .evidence import Evidence, Shortlist, Side
from .features import Feature
from .links import TwoHops

# For each reason, the evidence in the graph that has to bear it out, in order of preference.
FOR_DOCTORS = {
    "cites_you": (features.CITES_YOU,),
    "similar": (features.WORDS, features.READERS),
    "answered_similar": (features.WORDS_ANSWERED,),
    "topic": (features.TOPIC_READ,),
    "same_paper": (features.SAME_PAPER,),
    "asker": (features.ASKER,),
    "specialty": (features.SPECIALTY_READERS, features.SPECIALTY_WORDS),
    "seen": (features.SEEN_VIEWED,),
    "trending": (),
    "new": (),
}
# Others see why a doctor was picked as an expert, so those reasons rest on public acts alone.
FOR_EXPERTS = {
    "cites_you": (features.CITES_YOU,),
    "answered_similar": (features.WORDS_ANSWERED,),
    "topic": (features.TOPIC_ANSWERED,),
    "specialty": (features.SPECIALTY_READERS, features.SPECIALTY_WORDS),
    "active": (),
}
PERSONAL_BONUS = 2  # of two reasons of like weight, the one about the doctor says more
SMALLEST_GAIN = 0.01
USUAL_STRIDE = 8  # the usual candidate is the mean of every eighth


class Explainer:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def explain(
        self,
        side: Side,
        anchors: np.ndarray,
        shortlist: Shortlist,
        eligible: Tensor,
        lists: np.ndarray,
        judge: Callable[[Tensor], Tensor],
    ) -> Reasons:
        kinds = FOR_DOCTORS if side.anchor == "doctor" else FOR_EXPERTS
        listed = torch.from_numpy(lists).to(eligible.device)
        ranked, slots = ((listed[:, :, None] == shortlist.others[:, None]) & eligible[:, None]).max(2)
        inputs = side.inputs(anchors, shortlist, slots).flatten(0, 1)
        spread = torch.arange(0, eligible.shape[1], USUAL_STRIDE, device=slots.device)
        weights = eligible[:, None, spread] / eligible[:, None, spread].sum(2, True).clamp(min=1)
        usual = weights @ side.inputs(anchors, shortlist, spread.expand(len(anchors), -1))
        usual = usual[:, 0].repeat_interleave(lists.shape[1], 0)
        scores = judge(inputs)
        gains = torch.stack(
            [self._gain(c, links, inputs, usual, scores, judge) for c, links in kinds.items()], 1
        )
        gain, choice = (gains * ranked.view(-1, 1)).max(1)
        codes = np.array([*kinds, "predicted"], object)[choice.where(gain > SMALLEST_GAIN, -1).cpu().numpy()]
        codes[~ranked.flatten().cpu().numpy()] = "fallback"
        pairs = np.repeat(anchors, lists.shape[1]), lists.flatten()
        ids = self._witnesses(kinds, codes, *(pairs if side.anchor == "doctor" else pairs[::-1]))
        return Reasons(codes.reshape(lists.shape), ids.reshape(lists.shape))

    def _gain(
        self,
        code: str,
        links: tuple[Feature, ...],
        inputs: Tensor,
        usual: Tensor,
        scores: Tensor,
        judge: Callable[[Tensor], Tensor],
    ) -> Tensor:
        """How much a pair's score owes to one kind of evidence being above that of the usual candidate."""
        columns = self._evidence.columns
        present = (inputs[:, [columns.index(feature) for feature in links]] > 0).any(1) | (not links)
        rows, gain = present.nonzero().flatten(), torch.zeros_like(scores)
        if len(rows):
            replaced = torch.tensor([feature.reason == code for feature in columns], device=inputs.device)
            gain[rows] = scores[rows] - judge(torch.where(replaced, usual[rows], inputs[rows]))
        return gain * (PERSONAL_BONUS if links else 1)

    def _witnesses(
        self,
        kinds: dict[str, tuple[Feature, ...]],
        codes: np.ndarray,
        doctors: np.ndarray,
        questions: np.ndarray,
    ) -> np.ndarray:
        """The node behind each reason that names one. A reason whose node may not be shown is withdrawn."""
        ids = np.full(len(codes), None, object)
        for code, evidence in kinds.items():
            links = [self._evidence.links[feature] for feature in evidence]
            paths = [(link, link.middle) for link in links if isinstance(link, TwoHops) and link.middle]
            rows = np.flatnonzero(codes == code) if paths else np.empty(0, int)
            for path, kind in paths:
                middles = path.strongest_middles(doctors[rows], questions[rows], self._showable[kind])
                ids[rows[middles >= 0]] = self._ids[kind][middles[middles >= 0]]
                rows = rows[middles < 0]
            codes[rows] = "predicted"
        return ids

    @cached_property
    def _ids(self) -> dict[str, np.ndarray]:
        nodes = self._evidence.snapshot.nodes
        return {kind: nodes[kind].index.to_numpy(object) for kind in ("question", "topic", "publication")}

    @cached_property
    def _showable(self) -> dict[str, np.ndarray]:
        everything = {kind: np.ones(len(ids), bool) for kind, ids in self._ids.items()}
        return everything | {"question": self._evidence.rules.questions["view"]}
