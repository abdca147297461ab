"""The text of a snapshot's questions, prepared once and shared by all its cuts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ...data.snapshot import Snapshot
from ...features.text import BUCKETS, TFIDF, Vocabulary, field_matches, sentence_vectors
from ...threads import cached
from ..base import Context
from .links import Matrix
from .neighbours import with_changed, worded_alike

NO_TEXT = "none"


@dataclass(frozen=True, eq=False)
class Texts:
    ids: pd.Index
    counts: sp.csr_array
    vectors: np.ndarray
    first: "Texts | None" = None  # of a graph that keeps changing: as they were when it started

    @classmethod
    def of(
        cls, snapshot: Snapshot, counts: sp.csr_array, vocabulary: Vocabulary, encoder: str, context: Context
    ) -> Self:
        ids = snapshot.questions.index
        if encoder == NO_TEXT:
            nothing = sp.csr_array((len(ids), BUCKETS), dtype=np.float32)
            return cls(ids, nothing, np.zeros((len(ids), 1), np.float32))
        if encoder == TFIDF:
            return cls(ids, counts, vocabulary.vectors(counts))
        return cls(ids, counts, sentence_vectors(snapshot, encoder, context.cache, str(context.device)))

    def at(self, cut: Snapshot) -> Self:
        rows = self.ids.get_indexer(cut.questions.index)
        return type(self)(cut.questions.index, self.counts[rows], self.vectors[rows])

    @cached
    def terms(self) -> sp.csr_array:
        """TF-IDF. New words are not in the model's vocabulary, but they do make two new questions alike."""
        return Vocabulary.fit(self.counts, width=0).tfidf(self.counts)

    @cached
    def neighbours(self) -> sp.csr_array:
        """Among these questions alone, so that a cut has as many as the live site."""
        if self.first is None:
            return worded_alike(self.terms)
        return with_changed(self.first.neighbours, self.terms, self.differ(self.first.counts))

    def naming(self, fields: list[str]) -> tuple[np.ndarray, Matrix]:
        """The row of each field in a table of the questions that name it. An unknown one remakes it."""
        known = (self.first or self)._fields
        known |= {
            field: len(known) + number for number, field in enumerate(sorted(set(fields) - known.keys()))
        }
        if "_naming" not in vars(self) or len(vars(self)["_naming"].given.indptr) <= len(known):
            vars(self)["_naming"] = Matrix(
                sp.csr_array(field_matches(list(known), self.counts), dtype=np.float32)
            )
        return np.array([known[field] for field in fields], int), vars(self)["_naming"]

    @cached
    def _fields(self) -> dict[str, int]:
        return {}

    def differ(self, counts: sp.csr_array) -> np.ndarray:
        """Which questions have other counts than these."""
        return np.diff(sp.csr_array(self.counts != counts).indptr) > 0
