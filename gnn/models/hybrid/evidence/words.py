"""The questions' words: each one's terms, its meaning, and the others that are worded most like it."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .....text.encoder import named_encoder
from ....algebra.heap import offer
from ....compiled import compiled
from ....data.snapshot import Snapshot
from ....features.question_rows import QuestionRows
from ....features.text import BUCKETS, TFIDF, Vocabulary, sentence_vectors, term_counts
from ....state.links import Links
from ....state.ragged import padded, row
from ....state.state import State
from ...base import Context
from ..kernel.site import MAX_PRODUCTS, NEIGHBOURS, Neighbours, WordArrays

NO_TEXT = "none"


@dataclass(frozen=True, eq=False)
class TextReader:
    """How a model reads a question. It depends on no other question, so none has to be read twice."""

    vocabulary: Vocabulary
    encoder: str
    stem: bool

    def read(self, questions: Snapshot, context: Context) -> tuple[sp.coo_array, np.ndarray]:
        """Their TF-IDF and their vectors."""
        if self.encoder == NO_TEXT:
            return sp.coo_array((len(questions.questions), BUCKETS)), np.zeros((len(questions.questions), 1))
        counts = term_counts(questions, self.stem)
        if self.encoder == TFIDF:
            vectors = self.vocabulary.vectors(counts)
        else:
            vectors = sentence_vectors(
                questions, named_encoder(self.encoder, context.cache, str(context.device))
            )
        counts.data *= self._idf[counts.indices]
        return sp.coo_array(normalize(counts)), vectors

    def common_terms(self, questions: int) -> np.ndarray:
        """Those that say least and cost most, as far as `MAX_PRODUCTS` demands among so many questions."""
        buckets, idf = self.vocabulary.buckets, self.vocabulary.idf
        trained_on = 3 * np.exp(idf.max())  # the rarest terms were in two questions
        # Only doublings count, so that a follower and a later load agree.
        growth = 2 ** int(np.log2(max(questions / trained_on, 1)))
        frequency = growth * (trained_on * np.exp(-idf) - 1)
        order, is_common = np.argsort(frequency, kind="stable"), np.zeros(BUCKETS, bool)
        is_common[buckets[order]] = np.cumsum(frequency[order] ** 2) > MAX_PRODUCTS
        return is_common

    @cached_property
    def _idf(self) -> np.ndarray:
        """A word that is new to the model is as rare as any, and makes two new questions alike."""
        idf = np.full(BUCKETS, self.vocabulary.idf.max())
        idf[self.vocabulary.buckets] = self.vocabulary.idf
        return idf


class Words:
    """It follows the state. Neighbours are among the questions that are present, however those arrived."""

    def __init__(self, state: State, reader: TextReader, context: Context) -> None:
        self.reader, self._state, self._version = reader, state, state.node_version
        self._context = context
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

    @property
    def meanings(self) -> np.ndarray:
        """By the site's encoder. Without one the model's own vectors stand in, which beats zeros."""
        return self._sentences.current() if self._sentences else self.arrays.vectors

    @cached_property
    def _sentences(self) -> QuestionRows[np.ndarray] | None:
        find = self._context.find_encoder
        encoder = find() if find and self.reader.encoder == TFIDF else None
        return QuestionRows(self._state, partial(sentence_vectors, encoder=encoder)) if encoder else None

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
        terms, vectors = self.reader.read(self._state.some_questions(questions), self._context)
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
