"""The questions' words: each one's terms, its meaning, and the others that are worded most like it."""

import numpy as np

from ....algebra.heap import offer
from ....compiled import compiled
from ....features.text import BUCKETS
from ....state.links import Links
from ....state.ragged import padded, row
from ....state.state import State
from ..kernel.site import NEIGHBOURS, Neighbours, WordArrays
from .reader import TextReader


class Words:
    """It follows the state. Neighbours are among the questions that are present, however those arrived."""

    def __init__(self, state: State, reader: TextReader) -> None:
        self.reader, self._state, self._version = reader, state, state.node_version
        self._terms, self._vectors = Links(state.questions.capacity, BUCKETS), np.zeros((0, 0), np.float32)
        self._alike = Neighbours(np.zeros((0, NEIGHBOURS), np.int32), np.zeros((0, NEIGHBOURS), np.float32))
        self._is_listed, self._is_common = np.zeros(0, bool), reader.common_terms(state.questions.count)
        self._update(np.arange(state.questions.count))

    @property
    def arrays(self) -> WordArrays:
        """The caller holds the state's lock."""
        if self._version != self._state.node_version:
            self._update(np.flatnonzero(self._state.questions.edited > self._version))
            self._version = self._state.node_version
        return self._arrays()

    def _arrays(self) -> WordArrays:
        return WordArrays(self._terms.forward.rows, self._terms.backward.rows, self._vectors, self._alike)

    def _update(self, edited: np.ndarray) -> None:
        present = self._state.questions.present
        self._terms.grow(len(present), BUCKETS)
        self._alike = Neighbours(*map(padded, self._alike, [len(present)] * 2, (-1, 0)))
        self._is_listed = padded(self._is_listed, len(present))
        if len(edited):
            self._read(edited)
        self._vectors = padded(self._vectors, len(present))
        is_changed = present != self._is_listed
        is_changed[edited] = True
        if is_changed.any():
            _relink(self._arrays(), self._is_common, present, is_changed, is_changed & self._is_listed)
            self._is_listed = present.copy()

    def _read(self, questions: np.ndarray) -> None:
        terms, vectors = self.reader.read(self._state.some_questions(questions))
        self._terms.remove({"source": questions})
        self._terms.add(questions[terms.row], terms.col, terms.data)
        known = self._vectors.reshape(-1, vectors.shape[1])
        self._vectors = padded(known, self._state.questions.capacity)
        self._vectors[questions] = vectors


@compiled
def _relink(
    words: WordArrays,
    is_common: np.ndarray,
    present: np.ndarray,
    is_changed: np.ndarray,
    is_stale: np.ndarray,
) -> None:
    """A changed question gets a new list, and is offered to others'. A stale entry renews its list."""
    nodes, weights = words.alike
    is_redone = is_changed.copy()
    for question in range(len(present) if is_stale.any() else 0):
        for other in nodes[question]:
            is_redone[question] |= is_stale[other]

    cosines, reached = np.zeros(len(present)), np.empty(len(present) + 1, np.int32)
    for question in np.flatnonzero(is_redone):
        nodes[question], weights[question], count = -1, 0, 0
        for term in row(words.terms, question):
            if present[question] and not is_common[term.node]:
                for other in row(words.postings, term.node):
                    reached[count] = other.node
                    count += not cosines[other.node]
                    cosines[other.node] += term.value * other.value
        for other in reached[:count]:
            cosine, cosines[other] = np.float32(cosines[other]), 0
            if present[other] and other != question:
                if cosine >= weights[question, 0]:
                    offer(nodes[question], weights[question], other, cosine)
                if is_changed[question] and not is_redone[other]:
                    offer(nodes[other], weights[other], question, cosine)
