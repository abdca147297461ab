"""The questions in a newcomer's field, by the titles of their papers and their `about`.

It goes by words alone, since a refresh matches every doctor who has a paper.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from ...text.subjects import subject_terms
from ..features.question_rows import QuestionRows
from ..features.text import BUCKETS, count_terms, term_counts
from ..state.state import State
from ..state.timelines import VIEW
from .top import best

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
        vectors = self._unit(count_terms([text for *_, text in texts], True, subject_terms))
        _, owners = np.unique([doctor for doctor, *_ in texts], return_inverse=True)
        found = defaultdict[str, dict[Reason, list[int]]](partial(defaultdict, list))
        questions = self._in_field(vectors, owners, allowed)
        for at, question in self._nearest_texts(vectors, owners, questions):
            doctor, code, id, _ = texts[at]
            found[doctor][code, id].append(question)
        return {id: {reason: np.array(each) for reason, each in own.items()} for id, own in found.items()}

    def catch_up(self) -> None:
        if (counts := self._counts.current()) is not self._weighed:
            frequency = np.bincount(counts.indices, minlength=BUCKETS)
            self._idf = np.log(1 + len(counts.indptr) / np.maximum(frequency, 1, dtype=np.float32))
            self._idf[frequency == 0] *= UNKNOWN
            self._questions = self._unit(counts)
            self._by_term, self._weighed = self._questions.T.tocsr(), counts

    def _unit(self, counts: sp.csr_array) -> sp.csr_array:
        weighed = counts.copy()
        weighed.data *= self._idf[weighed.indices]
        return sp.csr_array(normalize(weighed, copy=False)) if weighed.nnz else weighed

    def _in_field(self, vectors: sp.csr_array, owners: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Doctors x their best questions, or -1. A subject that many of their texts have comes first."""
        texts = np.arange(len(owners))
        fields = sp.csr_array((np.ones(len(owners), np.float32), (owners, texts))) @ vectors
        fits = (normalize(fields) @ self._by_term).toarray()
        is_open = (allowed & self._state.placements.open["view"])[: fits.shape[1]]
        return best(fits, (fits >= LEAST_FIT) & is_open, MOST_QUESTIONS).indexes

    def _nearest_texts(
        self, vectors: sp.csr_array, owners: np.ndarray, questions: np.ndarray
    ) -> Iterable[tuple[int, int]]:
        """Each of a doctor's questions, after that text of theirs which is nearest to it, if near enough."""
        texts, places = np.nonzero(questions[owners] >= 0)
        paired = questions[owners[texts], places]
        cosines = (vectors[texts] * self._questions[paired]).sum(axis=1)
        nearest_first = np.argsort(-cosines, kind="stable")
        cells = owners[texts] * MOST_QUESTIONS + places
        chosen = nearest_first[np.unique(cells[nearest_first], return_index=True)[1]]
        chosen = chosen[cosines[chosen] >= LEAST_COSINE]
        return zip(texts[chosen].tolist(), paired[chosen].tolist(), strict=True)


def are_newcomers(state: State, doctors: np.ndarray) -> np.ndarray:
    return np.array([reads_of(state, doctor) < MOST_READS for doctor in doctors.tolist()], bool)


def reads_of(state: State, doctor: int) -> int:
    return int(np.count_nonzero(state.timelines.history[doctor]["kind"] == VIEW))
