"""The questions in a newcomer's field, by the titles of their papers and their `about`.

It goes by words alone, since a refresh matches every doctor who has a paper.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter

import numpy as np
import scipy.sparse as sp
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from ...text.subjects import subject_terms
from ..algebra.heap import offer, sort_heap
from ..algebra.rows import Compressed, add_product
from ..compiled import compiled, inner
from ..features.question_rows import QuestionRows
from ..features.text import BUCKETS, count_terms, term_counts
from ..state.state import State
from ..state.timelines import VIEW

Reason = tuple[str, str | None]
Texts = Sequence[Sequence[str]]  # each a doctor's id, a reason's code and id, and the text
OwnWords = Callable[[Sequence[str]], Texts]  # of some doctors, by their ids

MOST_READS = 20  # from which a doctor's history says more
MOST_QUESTIONS = 30  # of one doctor
OPENING_CHARACTERS = 300  # of a question's body
UNKNOWN = 0.4  # a title has many words that no question has, each of which weighs this share of a rare one
LEAST_COSINE = 0.2  # of TF-IDF, between one of their texts and a question
LEAST_FIT = 0.12  # and between all their texts together and it, which a chance word in one title falls below


class Interests:
    """It follows the state."""

    def __init__(self, state: State, own_words: OwnWords | None) -> None:
        self._state, self._own_words = state, own_words
        read = partial(term_counts, stem=True, analyzer=subject_terms, characters=OPENING_CHARACTERS)
        self._counts, self._weighed = QuestionRows(state, read), None

    def texts_of(self, doctors: np.ndarray) -> Texts:
        """Of the newcomers among them."""
        if not self._own_words:
            return []
        newcomers = self._state.doctors.ids[doctors[are_newcomers(self._state, doctors)]].tolist()
        return self._own_words(newcomers) if newcomers else []

    def of(self, texts: Texts, allowed: np.ndarray) -> dict[str, dict[Reason, np.ndarray]]:
        """By each doctor's id, those of the `allowed` questions that each of their texts is nearest to."""
        if not texts:
            return {}
        self.catch_up()
        texts = sorted(texts, key=itemgetter(0))
        _, starts = np.unique([doctor for doctor, *_ in texts], return_index=True)
        vectors = self._unit(count_terms([text for *_, text in texts], True, subject_terms))
        is_open = (allowed & self._state.placements.open["view"])[: self._question_count]
        questions, nearest = _match(_parts(vectors), np.append(starts, len(texts)), self._by_term, is_open)
        found = defaultdict[str, dict[Reason, list[int]]](partial(defaultdict, list))
        for at, question in zip(
            nearest[nearest >= 0].tolist(), questions[nearest >= 0].tolist(), strict=True
        ):
            doctor, code, id, _ = texts[at]
            found[doctor][code, id].append(question)
        return {id: {reason: np.array(each) for reason, each in own.items()} for id, own in found.items()}

    def catch_up(self) -> None:
        if (counts := self._counts.current()) is not self._weighed:
            frequency = np.bincount(counts.indices, minlength=BUCKETS)
            self._idf = np.log(1 + len(counts.indptr) / np.maximum(frequency, 1, dtype=np.float32))
            self._idf[frequency == 0] *= UNKNOWN
            self._by_term = _parts(self._unit(counts).T.tocsr())
            self._question_count, self._weighed = len(counts.indptr) - 1, counts

    def _unit(self, counts: sp.csr_array) -> sp.csr_array:
        weighed = counts.copy()
        weighed.data *= self._idf[weighed.indices]
        inplace_csr_row_normalize_l2(weighed)
        return weighed


def _parts(matrix: sp.csr_array) -> Compressed:
    return matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)


@compiled
def _match(
    texts: Compressed, starts: np.ndarray, by_term: Compressed, is_open: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Doctors x places: their best questions, and the text that is nearest to each, or -1 if none is near.

    `starts` says where each doctor's texts start. A subject that many of them have comes first.
    """
    questions = np.full((len(starts) - 1, MOST_QUESTIONS), -1)
    nearest, heap = questions.copy(), np.empty(MOST_QUESTIONS, np.float32)
    cosines = np.empty((np.diff(starts).max(), len(is_open)), np.float32)
    fits = np.empty(len(is_open), np.float32)
    for doctor, best in enumerate(questions):
        first, end = starts[doctor], starts[doctor + 1]
        fits[:] = 0
        for text in range(first, end):
            own = cosines[text - first]
            own[:] = 0
            add_product(texts, text, by_term, own)
            for question in range(len(fits)):
                fits[question] += own[question]
        heap[:] = LEAST_FIT * _length_of_sum(texts, first, end)
        for question in range(len(fits) - 1, -1, -1):
            if fits[question] > heap[0] and is_open[question]:
                offer(best, heap, question, fits[question])
        sort_heap(best, heap)
        for place, question in enumerate(best):
            most = LEAST_COSINE
            for text in range(first, end if question >= 0 else first):
                if cosines[text - first, question] > most:
                    most, nearest[doctor, place] = cosines[text - first, question], text
    return questions, nearest


@inner
def _length_of_sum(rows: Compressed, first: int, end: int) -> float:
    starts, terms, weights = rows
    squares = 0.0
    for entry in range(starts[first], starts[end]):
        for other in range(starts[first], starts[end]):
            squares += weights[entry] * weights[other] * (terms[entry] == terms[other])
    return np.sqrt(squares)


def are_newcomers(state: State, doctors: np.ndarray) -> np.ndarray:
    return np.array([reads_of(state, doctor) < MOST_READS for doctor in doctors.tolist()], bool)


def reads_of(state: State, doctor: int) -> int:
    return int(np.count_nonzero(state.timelines.history[doctor]["kind"] == VIEW))
