"""No reason tells of a closed question, whichever model gives it."""

import numpy as np

from ..data.relations import ABOUT
from ..data.rules import may_name_question
from ..models.base import Reasons
from ..state.state import State
from ..state.timelines import ANSWER


class Quoting:
    """It holds until the state's nodes next change."""

    def __init__(self, state: State) -> None:
        self._state, self._closed = state, state.placements.closed
        self._closed_ids = set(state.questions.ids[np.flatnonzero(self._closed)])

    def of_lists(self, reasons: Reasons) -> Reasons:
        if not self._closed_ids:
            return reasons
        pairs = zip(reasons.codes.ravel().tolist(), reasons.ids.ravel().tolist(), strict=True)
        names_one = [id in self._closed_ids and may_name_question(code) for code, id in pairs]
        return replaced(reasons, np.reshape(names_one, reasons.ids.shape), "predicted")

    def of_experts(self, reasons: Reasons, doctors: np.ndarray) -> Reasons:
        """Others see these, so a topic must also be one on which the doctor has answered in the open."""
        if not self._closed_ids:
            return reasons
        by_topic = reasons.codes == "topic"
        pairs = zip(doctors[by_topic].tolist(), reasons.ids[by_topic].tolist(), strict=True)
        is_telling = np.zeros(by_topic.shape, bool)
        is_telling[by_topic] = [not self._has_open_answer(doctor, topic) for doctor, topic in pairs]
        return replaced(self.of_lists(reasons), is_telling, "predicted")

    def _has_open_answer(self, doctor: int, topic: str) -> bool:
        events = self._state.timelines.history[doctor]
        answered = events["node"][events["kind"] == ANSWER]
        _, topics = self._state.links[ABOUT].forward.gather(answered[~self._closed[answered]])
        return self._state.nodes["topic"].index.get(topic, -1) in topics["node"]


def replaced(reasons: Reasons, where: np.ndarray, code: str) -> Reasons:
    codes = np.where(where, code, reasons.codes).astype(object)
    return Reasons(codes, np.where(where, np.array(None), reasons.ids))
