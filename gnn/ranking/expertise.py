"""Who has shown that they know a question's subject. Others see it, so it rests on public acts alone."""

from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer

from ..algebra.rows import chunks
from ..data.placements import is_public
from ..data.relations import ABOUT, ANSWERED, CITES, WROTE
from ..data.snapshot import Snapshot
from ..features.text import specialty_matches, term_counts
from ..models.base import Reasons

LEAST_SIMILARITY = 0.3  # the cosine of TF-IDF from which two questions are in like words


class Tie(NamedTuple):
    """One kind of tie through something that both ends have, such as a paper, whose `ids` a reason names."""

    code: str
    of_questions: sp.csr_array  # questions x things, weighted by how much each says
    of_doctors: sp.csr_array  # doctors x things
    ids: pd.Index


class Expertise:
    """The evidence on some `questions`. A doctor has any if they wrote a paper that one cites, answered a
    question in like words or on the same topic, or work in a specialty that its words or topics name.
    """

    def __init__(self, snapshot: Snapshot, questions: np.ndarray, counts: sp.csr_array | None = None) -> None:
        """`counts` are the snapshot's stemmed `term_counts`, if they are at hand."""
        self._shape = len(snapshot.questions), len(snapshot.doctors)
        self._rows = np.full(len(snapshot.questions), -1)
        self._rows[questions] = np.arange(len(questions))
        ids, topics = {kind: nodes.index for kind, nodes in snapshot.nodes.items()}, snapshot.matrix(ABOUT)
        counts = term_counts(snapshot, stem=True) if counts is None else counts
        answers = sp.csr_array(snapshot.matrix(ANSWERED) * is_public(snapshot))
        rare_topics = sp.csr_array(topics[questions] / np.maximum(topics.sum(0), 1))
        self._kinds = (  # the most telling first
            Tie("cites_you", snapshot.matrix(CITES)[questions], snapshot.matrix(WROTE), ids["publication"]),
            Tie("answered_similar", _similar(counts, questions), answers, ids["question"]),
            Tie("topic", rare_topics, answers @ topics, ids["topic"]),
            _specialties(snapshot.doctors, counts[questions]),
        )

    def among(self, questions: np.ndarray, doctors: np.ndarray) -> sp.csr_array:
        """All questions x all doctors: the pairs with evidence, of these questions and a mask of doctors."""
        found = sp.csr_array((len(questions), self._shape[1]), dtype=bool)
        for kind in self._kinds:
            found += (kind.of_doctors @ kind.of_questions[self._rows[questions]].T).T > 0
        rows, columns = found.nonzero()
        pairs = questions[rows[doctors[columns]]], columns[doctors[columns]]
        return sp.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=self._shape)

    def reasons(self, questions: np.ndarray, doctors: np.ndarray) -> Reasons:
        """The best evidence of each pair, whose code is None if there is none."""
        codes, ids = np.full((2, len(questions)), None, object)
        for kind in reversed(self._kinds):
            shared = sp.csr_array(kind.of_questions[self._rows[questions]] * (kind.of_doctors[doctors] > 0))
            if (found := np.flatnonzero(shared.sum(1))).size:
                codes[found], ids[found] = kind.code, kind.ids[shared[found].argmax(axis=1)]
        return Reasons(codes, ids)


def _similar(counts: sp.csr_array, questions: np.ndarray) -> sp.csr_array:
    """These questions x all: their similarity, where it is enough."""
    words = sp.csr_array(TfidfTransformer().fit_transform(counts))
    by_term, size = words.T.tocsr(), len(counts.indptr) - 1
    parts = [sp.csr_array((0, size), dtype=np.float32)]
    for rows in chunks(questions, size):
        similarity = words[rows] @ by_term
        parts.append(similarity * (similarity >= LEAST_SIMILARITY))
    return cast(sp.csr_array, sp.vstack(parts, format="csr"))


def _specialties(doctors: pd.DataFrame, counts: sp.csr_array) -> Tie:
    groups, matches = specialty_matches(doctors, counts)
    size, named = len(matches.indptr) - 1, np.flatnonzero(doctors["specialty"] != "")
    members = sp.csr_array((np.ones(len(named), np.float32), (named, groups[named])), (len(doctors), size))
    return Tie("specialty", sp.csr_array(matches.T, dtype=np.float32), members, pd.Index(np.full(size, None)))
