"""The evidence that joins a doctor to a question."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...algebra.adjacency import multiply, row_normalised, to_torch
from ...algebra.subspace import Gram
from ...data.relations import ABOUT, ANSWERED, ASKED, CITES, COMMENTED, SAVED, VIEWED, WROTE, Relation
from ...data.snapshot import Snapshot, ends
from ...features.text import specialty_matches
from ..base import Context
from . import features
from .features import Feature
from .links import Similarity, Table, TwoHops
from .neighbours import read_together, typical_readers
from .regression import Regression
from .signals import days_ago
from .texts import Texts

TASTE_RANK, TASTE_ITERATIONS = 128, 3
MAX_GROUPS = 300
PRIOR_READERS = 3  # imagined for each question, in the site's own mix of specialties
LOG_LIFT_SCALE = 4  # brings it to about the size of a cosine
JUST_NOW_DAYS = 0.5
NEWCOMERS_FIELD, NEWCOMERS_READS = 0.5, 8  # a share of their attention, which so many reads cut to a quarter

Link = TwoHops | Regression | Table | Similarity


@dataclass(frozen=True, eq=False)
class History:
    """Doctors x questions: all that each has read or asked, and two profiles whose rows sum to one."""

    touched: sp.csr_array
    fading: sp.csr_array
    ever: sp.csr_array
    answers: sp.csr_array

    @classmethod
    def of(cls, snapshot: Snapshot, horizon_days: float) -> Self:
        days = horizon_days / 3
        fading = _float32(_recency(snapshot, VIEWED, days).maximum(_recency(snapshot, ASKED, days)))
        touched = _float32(fading > 0)
        profiles = touched, _recency(snapshot, ANSWERED, 8 * horizon_days)
        return cls(touched, fading, *(_float32(row_normalised(profile)) for profile in profiles))


def pair_evidence(
    snapshot: Snapshot, texts: Texts, context: Context, design: int, slow_until: float
) -> dict[Feature, Link]:
    """A doctor's own `history` is up to date. What all the others have read is `slow`."""
    history = slow = History.of(snapshot, context.horizon_days)
    if slow_until < snapshot.now:
        slow = History.of(replace(snapshot, now=slow_until), context.horizon_days)
    words = torch.from_numpy(texts.vectors).to(context.device)
    readers = typical_readers(slow.touched, slow.fading)
    together, taste, alike = read_together(readers), _taste(readers, context), texts.neighbours
    links = {
        features.READERS: TwoHops(history.ever, together, "question"),
        features.REGRESSION: Regression.fit(readers, history.ever, context.device),
        features.WORDS: TwoHops(history.ever, alike, "question"),
        features.WORDS_ANSWERED: TwoHops(history.answers, alike, "question"),
        **_topics(snapshot, history),
        **_people_and_papers(snapshot, history),
        **_specialties(snapshot, slow, words),
        **_own_contact(snapshot),
    }
    if design == 1:  # fixed sums over what was read lately, where later designs have messages
        lately = _float32(row_normalised(history.fading.power(2)))
        return links | {
            features.READERS_LATELY: TwoHops(lately, together, "question"),
            features.WORDS_LATELY: TwoHops(lately, alike.power(2), "question"),
            features.TASTE: _similarity(taste, history.ever, lately),
            features.MEANING: _similarity(words, history.ever, lately, history.answers),
        }
    return links | {
        features.TASTE: _similarity(taste, history.ever),
        features.MEANING: _similarity(words, history.ever, history.answers),
        features.SPECIALTY_NAMED: _named_specialty(snapshot, history, texts),
    }


def _topics(snapshot: Snapshot, history: History) -> dict[Feature, TwoHops]:
    about = snapshot.matrix(ABOUT)
    rarity = np.log((len(snapshot.questions) + 1) / (about.sum(0) + 0.5))
    about = _unit_rows(about.multiply(rarity))
    return {
        features.TOPIC_READ: TwoHops(_unit_rows(history.ever @ about), about.T.tocsr(), "topic"),
        features.TOPIC_ANSWERED: TwoHops(_unit_rows(history.answers @ about), about.T.tocsr(), "topic"),
    }


def _people_and_papers(snapshot: Snapshot, history: History) -> dict[Feature, TwoHops]:
    authors, questions = ends(snapshot.edges[ASKED])  # a newer question's author is known, too
    asked = sp.csr_array((np.ones(len(authors), np.float32), (authors, questions)), history.ever.shape)
    cites = snapshot.matrix(CITES)
    return {
        features.ASKER: TwoHops(history.ever @ asked.T.tocsr(), asked),
        features.CITES_YOU: TwoHops(snapshot.matrix(WROTE), cites.T.tocsr(), "publication"),
        features.SAME_PAPER: TwoHops(history.ever @ cites, cites.T.tocsr(), "publication"),
    }


def _specialties(snapshot: Snapshot, history: History, words: Tensor) -> dict[Feature, Table]:
    """How far a question's readers, and its words, lean towards the doctor's field. Group 0 is unknown."""
    tables = {}
    for column, by_readers, by_words in (
        ("specialty", features.SPECIALTY_READERS, features.SPECIALTY_WORDS),
        ("subspecialty", features.SUBSPECIALTY_READERS, features.SUBSPECIALTY_WORDS),
    ):
        names = snapshot.doctors[column]
        common = names[names != ""].value_counts().index[:MAX_GROUPS]
        groups = pd.Index(common).get_indexer(pd.Index(names)) + 1
        members = sp.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
        reads = torch.from_numpy(_float32(members @ history.touched).toarray()).to(words.device)
        shares = (reads.sum(1, keepdim=True) + 1) / (reads.sum() + 1)
        lift = (reads + PRIOR_READERS * shares) / (reads.sum(0) + PRIOR_READERS) / shares
        wording = (normalize(reads @ words) - normalize(reads.sum(0, keepdim=True) @ words)) @ words.T
        for feature, values in (by_readers, lift.log() / LOG_LIFT_SCALE), (by_words, wording):
            values[0] = 0
            tables[feature] = Table(torch.from_numpy(groups).to(words.device), values)
    return tables


def _named_specialty(snapshot: Snapshot, history: History, texts: Texts) -> TwoHops:
    """For questions that name the doctor's specialty: a weight that fades as their own reading takes over."""
    groups, matches = specialty_matches(snapshot.doctors, texts.counts)
    weights = NEWCOMERS_FIELD / (1 + history.touched.sum(1) / NEWCOMERS_READS) ** 2
    members = sp.csr_array((weights, (np.arange(len(groups)), groups)))
    return TwoHops(_float32(members), _float32(matches))


def _own_contact(snapshot: Snapshot) -> dict[Feature, TwoHops]:
    """A doctor often answers what they have just read, discussed or saved."""
    same = _float32(sp.eye_array(len(snapshot.questions)))
    acts = {features.SEEN_VIEWED: VIEWED, features.SEEN_COMMENTED: COMMENTED, features.SEEN_SAVED: SAVED}
    return {feature: TwoHops(_recency(snapshot, act, JUST_NOW_DAYS), same) for feature, act in acts.items()}


def _taste(readers: sp.csr_array, context: Context) -> Tensor:
    """Questions x rank: the leading directions of the degree-normalised readings."""
    scaled = _unit_rows(readers).multiply((readers.sum(0) + 1) ** -0.5)
    gram = Gram(scaled, context.device)
    return normalize(gram.times(gram.leading_span(TASTE_RANK, seed=0, iterations=TASTE_ITERATIONS)))


def _similarity(vectors: Tensor, *profiles: sp.csr_array) -> Similarity:
    doctors = [normalize(multiply(to_torch(profile, vectors.device), vectors)) for profile in profiles]
    return Similarity(torch.stack(doctors, 1), vectors[:, None])


def _recency(snapshot: Snapshot, relation: Relation, days: float) -> sp.csr_array:
    """Weights that halve after `days` and then fade slowly, so that an old history keeps its order."""
    edges = snapshot.evidence(relation)
    weights = 1 / (1 + days_ago(snapshot, edges["first_at"].to_numpy()) / np.float32(days))
    return sp.csr_array((weights, ends(edges)), shape=(len(snapshot.doctors), len(snapshot.questions)))


def _unit_rows(matrix: sp.sparray) -> sp.csr_array:
    rows = _float32(matrix)
    lengths = np.sqrt(rows.power(2).sum(1))
    rows.data = rows.data / np.repeat(np.maximum(lengths, 1e-12), np.diff(rows.indptr))
    return rows


def _float32(matrix: Any) -> sp.csr_array:
    return sp.csr_array(matrix, dtype=np.float32)
