"""Questions as vectors: TF-IDF, its leading directions, and sentence embeddings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ...text.encoder import Encoder, passage
from ...text.markup import plain_text
from ...text.terms import qualified, terms
from ..data.relations import ABOUT
from ..data.snapshot import Snapshot, ends

TFIDF = "tfidf"
BUCKETS = 2**20
MAX_TERMS = 30_000
BODY_CHARACTERS = 1500

Analyzer = Callable[[str], list[str]]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Terms as hash buckets, so that a saved model holds no words, with their weights and directions."""

    buckets: np.ndarray
    idf: np.ndarray
    directions: np.ndarray

    @classmethod
    def fit(cls, counts: sp.csr_array, width: int = 128, seed: int = 0) -> Self:
        frequency = np.bincount(counts.indices, minlength=BUCKETS)
        buckets = np.argsort(-frequency, kind="stable")[: np.clip((frequency > 1).sum(), 1, MAX_TERMS)]
        idf = np.log((1 + len(counts.indptr)) / (1 + frequency[buckets])).astype(np.float32)
        vocabulary = cls(buckets, idf, np.zeros((len(buckets), width), np.float32))
        if width:
            rows = vocabulary.tfidf(counts)
            *_, directions = randomized_svd(rows, width, n_iter=2, random_state=seed)  # pyright: ignore[reportArgumentType]
            vocabulary.directions[:, : len(directions)] = directions.T
        return vocabulary

    def tfidf(self, counts: sp.csr_array) -> sp.csr_array:
        """Questions x terms; a row has length one, or is empty."""
        return sp.csr_array(normalize(counts[:, self.buckets].multiply(self.idf).tocsr()))

    def vectors(self, counts: sp.csr_array) -> np.ndarray:
        return np.asarray(normalize(self.tfidf(counts) @ self.directions))


def our_terms(text: str) -> list[str]:
    return qualified(terms(text))


def count_terms(texts: Iterable[str], stem: bool = False, analyzer: Analyzer = our_terms) -> sp.csr_array:
    """Texts x buckets. With `stem` these are the `analyzer`'s terms, and otherwise a baseline's words."""
    return hashed(_counter(stem, analyzer), texts)


@cache
def _counter(stem: bool, analyzer: Analyzer) -> HashingVectorizer:
    counter = HashingVectorizer(n_features=BUCKETS, alternate_sign=False)
    counter.set_params(norm=None, dtype=np.float32)
    return counter.set_params(**{"analyzer": analyzer} if stem else {"stop_words": "english"})


def hashed(counter: HashingVectorizer, texts: Iterable[str]) -> sp.csr_array:
    """Also of no texts, which scikit-learn refuses."""
    return sp.csr_array(counter.transform(listed) if (listed := list(texts)) else (0, BUCKETS))


def term_counts(
    snapshot: Snapshot, stem: bool = False, analyzer: Analyzer = our_terms, characters: int = BODY_CHARACTERS
) -> sp.csr_array:
    """Questions x buckets, damped. A title, keyword or topic counts twice as much as the body."""
    questions = snapshot.questions
    parts = zip(_plain(questions["title"]), questions["keywords"], _topics(snapshot), strict=True)
    heading = count_terms(
        ["\n".join([title, words, *sorted(topics)]) for title, words, topics in parts], stem, analyzer
    )
    body = count_terms([text[:characters] for text in _plain(questions["body"])], stem, analyzer)
    counts = sp.csr_array(2 * heading + body)
    counts.data = 1 + np.log(counts.data)
    return counts


def field_names(fields: Sequence[str], stem: bool = True) -> tuple[np.ndarray, sp.csr_array]:
    """The names of some specialties: each one's field, and names x terms. A question must have all of those.

    Either half of "Obstetrics and Gynecology" is a name.
    """
    names = pd.Series(fields, dtype=object).str.split(r"(?i)\band\b|[,/&]").explode()
    counts = sp.csr_array(count_terms(names, stem) > 0, dtype=np.float32)
    named = np.flatnonzero(np.diff(counts.indptr))
    return names.index.to_numpy()[named], counts[named]


def specialty_matches(doctors: pd.DataFrame, counts: sp.csr_array) -> tuple[np.ndarray, sp.csr_array]:
    """Each doctor's group, and groups x questions: which name its specialty or subspecialty.

    `counts` are stemmed `term_counts`.
    """
    groups, fields = pd.factorize(doctors["specialty"] + ", " + doctors["subspecialty"])
    owners, names = field_names(fields.tolist())
    shared = sp.coo_array(sp.csr_array(counts > 0) @ names.T).T
    whole = shared.data == names.sum(1)[shared.row]
    pairs = owners[shared.row[whole]], shared.col[whole]
    return groups, sp.csr_array((whole[whole], pairs), shape=(len(fields), len(counts.indptr) - 1))


def tfidf(snapshot: Snapshot) -> sp.csr_array:
    counts = term_counts(snapshot)
    return Vocabulary.fit(counts, width=0).tfidf(counts)


def text_vectors(snapshot: Snapshot, encoder: Encoder | None = None, width: int = 128) -> np.ndarray:
    """A unit vector for each question. TF-IDF's is `width` wide, and zero where there are no words."""
    if encoder and (vectors := sentence_vectors(snapshot, encoder)).any(axis=1).mean() > 0.5:
        return vectors  # or else the site writes in a script that the encoder cannot read
    counts = term_counts(snapshot, stem=True)
    return Vocabulary.fit(counts, width).vectors(counts)


def sentence_vectors(snapshot: Snapshot, encoder: Encoder) -> np.ndarray:
    questions = snapshot.questions
    parts = _plain(questions["title"]), _topics(snapshot), _plain(questions["body"])
    return encoder.vectors(list(map(passage, *parts)))


def _plain(texts: pd.Series) -> list[str]:
    return [plain_text(text) for text in texts]


def _topics(snapshot: Snapshot) -> list[list[str]]:
    """Of each question."""
    found, names = (
        [list[str]() for _ in range(len(snapshot.questions))],
        snapshot.nodes["topic"].index.tolist(),
    )
    for question, topic in zip(*ends(snapshot.edges[ABOUT]), strict=True):
        found[question].append(names[topic])
    return found
