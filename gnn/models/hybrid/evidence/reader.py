"""How a model reads a question: its terms, and a vector of its meaning."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .....text.encoder import Encoder, named_encoder
from ....data.snapshot import Snapshot
from ....features.text import BUCKETS, TFIDF, Vocabulary, sentence_vectors, term_counts
from ...base import Context
from ..kernel.site import MAX_PRODUCTS

NO_TEXT = "none"
WIDTH = 128
LEAST_SPREAD = 1e-3  # texts that differ by less are one text, as on a site without any

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Projection:
    """The principal components of a site's sentence vectors.

    All of its questions are on medicine, so only what sets one apart from their `mean` says who will read it.
    """

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray) -> Self | None:
        """None if the encoder can read too few of the texts, or they are all the same."""
        readable = vectors[vectors.any(1)]
        if 2 * len(readable) <= len(vectors) or readable.std(0).max() < LEAST_SPREAD:
            return None
        _, axes = np.linalg.eigh(np.cov(readable.T))
        return cls(readable.mean(0), np.ascontiguousarray(axes[:, -WIDTH:], np.float32))

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        is_readable = vectors.any(1, keepdims=True)
        return np.asarray(normalize((vectors - self.mean) @ self.axes * is_readable))


@dataclass(frozen=True, eq=False)
class TextReader:
    """A question's reading depends on no other question, so none has to be read twice.

    Without an `encoder`, meaning is the vocabulary's own directions (latent semantic analysis). A model keeps
    all but the encoder, which `bound` finds by its name.
    """

    vocabulary: Vocabulary
    setting: str = TFIDF  # the model's `text_encoder`
    stem: bool = True
    encoder_name: str | None = None
    projection: Projection | None = None
    encoder: Encoder | None = None

    @classmethod
    def fit(cls, snapshot: Snapshot, setting: str, context: Context) -> Self:
        vocabulary = Vocabulary.fit(term_counts(snapshot, stem=True), WIDTH, context.seed)
        encoder = _encoder(setting, context)
        if encoder and (projection := Projection.fit(sentence_vectors(snapshot, encoder))):
            return cls(vocabulary, setting, encoder_name=encoder.name, projection=projection)
        return cls(vocabulary, setting)

    @classmethod
    def of_arrays(
        cls, arrays: Mapping[str, np.ndarray], setting: str, stem: bool, encoder_name: str | None
    ) -> Self:
        vocabulary = Vocabulary(*(arrays[f"vocabulary.{name}"] for name in Vocabulary.__match_args__))
        projection = None
        if "projection.mean" in arrays:
            projection = Projection(arrays["projection.mean"], arrays["projection.axes"])
        return cls(vocabulary, setting, stem, encoder_name, projection)

    def arrays(self) -> dict[str, np.ndarray]:
        parts = {"vocabulary": self.vocabulary, "projection": self.projection}
        return {f"{part}.{name}": x for part, own in parts.items() if own for name, x in vars(own).items()}

    def bound(self, context: Context) -> Self:
        if self.encoder_name is None:
            return self
        encoder = _encoder(self.setting, context)
        if encoder and encoder.name == self.encoder_name:
            return replace(self, encoder=encoder)
        log.warning(
            "The model ranks by words alone, since its encoder, %s, is not in use.", self.encoder_name
        )
        return self

    def read(self, questions: Snapshot) -> tuple[sp.coo_array, np.ndarray]:
        """Their TF-IDF and their vectors."""
        if self.setting == NO_TEXT:
            return sp.coo_array((len(questions.questions), BUCKETS)), np.zeros((len(questions.questions), 1))
        counts = term_counts(questions, self.stem)
        if self.encoder is None:
            vectors = self.vocabulary.vectors(counts)
        else:
            vectors = sentence_vectors(questions, self.encoder)
            vectors = self.projection.apply(vectors) if self.projection else vectors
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


def _encoder(setting: str, context: Context) -> Encoder | None:
    """The one that the model's setting names, or else the site's."""
    if setting not in (TFIDF, NO_TEXT):
        return named_encoder(setting, context.cache, str(context.device))
    return context.find_encoder() if context.find_encoder and setting == TFIDF else None
