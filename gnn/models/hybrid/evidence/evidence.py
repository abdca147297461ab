"""The state, its words and a slow state together, as the kernel reads them."""

import numpy as np
import pandas as pd

from ....data.relations import ABOUT
from ....features.text import field_names
from ....state.ragged import padded
from ....state.state import State
from ..kernel.site import FieldArrays, SiteArrays, WordArrays
from .slow_state import FIELDS, SlowState
from .words import Words


class Evidence:
    """It catches up with the state when it is read, at a cost that follows what has changed."""

    def __init__(self, state: State, words: Words, slow: SlowState, horizon_days: float) -> None:
        self.state, self.slow, self._words, self._horizon_days = state, slow, words, float(horizon_days)
        self._version = self._node_version = -1
        self._groups, self._fields = np.zeros((2, 0, len(FIELDS)), np.int32)
        self._field_numbers, self._names = {"": 0}, self._name_arrays([""])
        self._wording, self._topic_scales = np.zeros((len(slow.wording), 0), np.float32), np.zeros(0)

    @property
    def site(self) -> SiteArrays:
        if self._version != self.state.version:
            with self.state.lock:
                self._catch_up()
        return self._site

    def _catch_up(self) -> None:
        state, words = self.state, self._words.arrays
        if self._node_version != state.node_version:
            self.slow.grow(state)
            self._describe_doctors(np.flatnonzero(state.doctors.edited > self._node_version))
            self._describe_questions(np.flatnonzero(state.questions.edited > self._node_version), words)
            self._node_version = state.node_version
        fields = FieldArrays(self._groups, self._wording, self._fields, *self._names)
        parts = state.arrays, words, self.slow.arrays, fields, self._topic_scales
        self._site, self._version = SiteArrays(*parts, state.now, self._horizon_days), state.version

    def _describe_doctors(self, doctors: np.ndarray) -> None:
        nodes, numbers, known = self.state.doctors, self._field_numbers, len(self._field_numbers)
        self._groups = padded(self._groups, nodes.capacity)
        self._fields = padded(self._fields, nodes.capacity)
        for column, field in enumerate(FIELDS):
            codes, names = pd.factorize(nodes[field][doctors])
            groups = [self.slow.groups[field].get(name, 0) for name in names]
            self._groups[doctors, column] = np.take(groups, codes)
            self._fields[doctors, column] = np.take(
                [numbers.setdefault(x, len(numbers)) for x in names], codes
            )
        if len(numbers) > known:
            self._names = self._name_arrays(list(numbers))
        self.slow.forget(doctors[~nodes.present[doctors]])

    def _describe_questions(self, questions: np.ndarray, words: WordArrays) -> None:
        capacity = self.state.questions.capacity
        self._wording = np.ascontiguousarray(padded(self._wording.T, capacity).T)
        self._wording[:, questions] = self.slow.wording @ words.vectors[questions].T
        owners, topics = self.state.links[ABOUT].forward.gather(questions)
        squares = np.bincount(owners, self.slow.arrays.rarity[topics["node"]] ** 2, len(questions))
        self._topic_scales = padded(self._topic_scales, capacity)
        self._topic_scales[questions] = np.maximum(squares, 1e-24) ** -0.5

    def _name_arrays(self, fields: list[str]) -> tuple[np.ndarray, ...]:
        owners, terms = field_names(fields, self._words.reader.stem)
        field_starts = np.searchsorted(owners, np.arange(len(fields) + 1))
        return field_starts, terms.indptr.astype(np.int64), terms.indices.astype(np.int64)
