"""The text of a snapshot's questions, prepared once and shared by all its cuts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ...data.snapshot import Snapshot
from ...features.text import TFIDF, Vocabulary, sentence_vectors, term_counts
from ..base import Context
from .neighbours import worded_alike

NO_TEXT = "none"


@dataclass(frozen=True, eq=False)
class Texts:
    ids: pd.Index
    vectors: np.ndarray
    neighbours: sp.csr_array

    @classmethod
    def of(cls, snapshot: Snapshot, vocabulary: Vocabulary, encoder: str, context: Context) -> Self:
        ids = snapshot.questions.index
        if encoder == NO_TEXT:
            nothing = sp.csr_array((len(ids), len(ids)), dtype=np.float32)
            return cls(ids, np.zeros((len(ids), 1), np.float32), nothing)
        counts = term_counts(snapshot)
        if encoder == TFIDF:
            vectors = vocabulary.vectors(counts)
        else:
            vectors = sentence_vectors(snapshot, encoder, context.cache, str(context.device))
        # New words are not in the vocabulary, but they do make two new questions alike.
        return cls(ids, vectors, worded_alike(Vocabulary.fit(counts, width=0).tfidf(counts)))

    def at(self, cut: Snapshot) -> Self:
        rows = self.ids.get_indexer(cut.questions.index)
        return type(self)(cut.questions.index, self.vectors[rows], self.neighbours[rows][:, rows])
