"""The evidence that joins a doctor to a question, as two halves that change at their own pace."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...algebra.adjacency import multiply, row_normalised, to_torch
from ...data.relations import ABOUT, ASKED, CITES, COMMENTED, SAVED, VIEWED, WROTE
from ...data.snapshot import Snapshot, ends
from ...features.text import fields_of
from . import features
from .features import Feature
from .links import Matrix, Similarity, Table, TwoHops, product
from .readers import Peers
from .readership import History, Readership, float32, recency, unit_rows
from .regression import Regression
from .texts import Texts

JUST_NOW_DAYS = 0.5
DOCTORS_AT_ONCE = 16_384
NEWCOMERS_FIELD, NEWCOMERS_READS = 0.5, 8  # a share of their attention, which so many reads cut to a quarter
BY_FIELD = {
    "specialty": (features.SPECIALTY_READERS, features.SPECIALTY_WORDS),
    "subspecialty": (features.SUBSPECIALTY_READERS, features.SUBSPECIALTY_WORDS),
}

Link = TwoHops | Regression | Table | Similarity


@dataclass(frozen=True, eq=False)
class Subjects:
    """The questions' half. The matrices lead to questions from topics, askers, papers and like words."""

    readership: Readership
    texts: Texts
    words: Tensor
    topics: Matrix
    askers: Matrix
    papers: Matrix
    alike: Matrix
    wording: dict[str, Tensor]  # groups x questions, for each of `readership.fields`

    @classmethod
    def of(cls, snapshot: Snapshot, texts: Texts, readership: Readership) -> Self:
        words, about = torch.from_numpy(texts.vectors).to(readership.taste.device), snapshot.matrix(ABOUT)
        rarity = np.log((len(snapshot.questions) + 1) / (about.sum(0) + 0.5))
        authors, questions = ends(snapshot.edges[ASKED])  # a newer question's author is known, too
        shape = len(snapshot.doctors), len(snapshot.questions)
        asked = sp.csr_array((np.ones(len(authors), np.float32), (authors, questions)), shape)
        hops = unit_rows(about.multiply(rarity)).T, asked, snapshot.matrix(CITES).T, texts.neighbours
        wording = {name: fields.wording @ words.T for name, fields in readership.fields.items()}
        topics, askers, papers, alike = map(Matrix, hops)
        return cls(readership, texts, words, topics, askers, papers, alike, wording)


@dataclass(frozen=True, eq=False)
class Profiles:
    """The doctors' half: what each has read and answered, and the topics, askers and papers of that."""

    paths: dict[str, Matrix]
    taste: Tensor  # doctors x profiles x width, as is `meaning`
    meaning: Tensor
    reads: np.ndarray

    @classmethod
    def of(
        cls, history: History, subjects: Subjects, design: int, precision: torch.dtype, turned: bool = False
    ) -> Self:
        """Those that are `turned` hold paths only in the form in which a question finds its doctors."""
        ever, answers, readership = history.ever, history.answers, subjects.readership

        def held(matrix: sp.csr_array) -> Matrix:
            return Matrix(matrix.tocsc() if turned else matrix)

        # Design 1 has fixed sums over what was read lately, where later ones have messages.
        lately = [float32(row_normalised(history.fading.power(2)))] if design == 1 else []
        paths = dict(zip(["lately"], map(held, lately), strict=False)) | {
            "papers": Matrix(product(ever, subjects.papers.columns)),
            "ever": held(ever),
            "answers": held(answers),
            "regressed": Matrix(ever[:, readership.regression.kept.cpu().numpy()]),
            "topics": held(unit_rows(product(ever, subjects.topics.columns))),
            "topics answered": Matrix(unit_rows(product(answers, subjects.topics.columns))),
            "askers": held(product(ever, subjects.askers.columns)),
        }
        taste = _directions(readership.taste, [ever, *lately], precision)
        meaning = _directions(subjects.words, [ever, *lately, answers], precision)
        return cls(paths, taste, meaning, history.touched.sum(1))

    def forget(self, doctors: np.ndarray) -> None:
        self.paths.update({name: matrix.without(doctors) for name, matrix in self.paths.items()})
        self.taste[doctors], self.meaning[doctors], self.reads[doctors] = 0, 0, 0


def pair_evidence(snapshot: Snapshot, profiles: Profiles, subjects: Subjects) -> dict[Feature, Link]:
    """`profiles` has a row for each of the snapshot's doctors."""
    paths, readership, alike = profiles.paths, subjects.readership, subjects.alike
    links = {
        features.READERS: TwoHops(paths["ever"], readership.together, "question"),
        features.REGRESSION: Regression(paths["regressed"].rows, readership.regression),
        features.WORDS: TwoHops(paths["ever"], alike, "question"),
        features.WORDS_ANSWERED: TwoHops(paths["answers"], alike, "question"),
        features.TOPIC_READ: TwoHops(paths["topics"], subjects.topics, "topic"),
        features.TOPIC_ANSWERED: TwoHops(paths["topics answered"], subjects.topics, "topic"),
        features.ASKER: TwoHops(paths["askers"], subjects.askers),
        features.CITES_YOU: TwoHops(Matrix(snapshot.matrix(WROTE)), subjects.papers, "publication"),
        features.SAME_PAPER: TwoHops(paths["papers"], subjects.papers, "publication"),
        **_specialties(snapshot, subjects),
        **_own_contact(snapshot),
    }
    likeness = {
        features.TASTE: Similarity(profiles.taste, readership.taste[:, None]),
        features.MEANING: Similarity(profiles.meaning, subjects.words[:, None]),
    }
    if "lately" in paths:
        return links | {
            features.READERS_LATELY: TwoHops(paths["lately"], readership.together, "question"),
            features.WORDS_LATELY: TwoHops(paths["lately"], Matrix(alike.rows.power(2)), "question"),
            **likeness,
        }
    return links | likeness | {features.SPECIALTY_NAMED: _named_specialty(snapshot, profiles, subjects.texts)}


def peers_of(snapshot: Snapshot, profiles: Profiles, readership: Readership) -> Peers:
    taste, meaning = (each[:, 0].cpu() for each in (profiles.taste, profiles.meaning))
    return Peers(taste, meaning, readership.fields["specialty"].groups(snapshot.doctors["specialty"]))


def _specialties(snapshot: Snapshot, subjects: Subjects) -> dict[Feature, Table]:
    """How far a question's readers, and its words, lean towards the doctor's field."""
    tables = {}
    for name, (by_readers, by_words) in BY_FIELD.items():
        fields = subjects.readership.fields[name]
        groups = torch.from_numpy(fields.groups(snapshot.doctors[name])).to(fields.lift.device)
        tables |= {by_readers: Table(groups, fields.lift), by_words: Table(groups, subjects.wording[name])}
    return tables


def _named_specialty(snapshot: Snapshot, profiles: Profiles, texts: Texts) -> TwoHops:
    """For questions that name the doctor's specialty: a weight that fades as their own reading takes over."""
    groups, fields = fields_of(snapshot.doctors)
    rows, matches = texts.naming(fields)
    weights = NEWCOMERS_FIELD / (1 + profiles.reads / NEWCOMERS_READS) ** 2
    parts = weights.astype(np.float32), rows[groups], np.arange(len(groups) + 1)
    return TwoHops(Matrix(sp.csr_array(parts, (len(groups), len(matches.given.indptr) - 1))), matches)


def _own_contact(snapshot: Snapshot) -> dict[Feature, TwoHops]:
    """A doctor often answers what they have just read, discussed or saved."""
    same = _identity(len(snapshot.questions))
    acts = {features.SEEN_VIEWED: VIEWED, features.SEEN_COMMENTED: COMMENTED, features.SEEN_SAVED: SAVED}
    return {name: TwoHops(Matrix(recency(snapshot, act, JUST_NOW_DAYS)), same) for name, act in acts.items()}


@lru_cache(1)
def _identity(size: int) -> Matrix:
    return Matrix(float32(sp.eye_array(size)))


def _directions(vectors: Tensor, profiles: list[sp.csr_array], precision: torch.dtype) -> Tensor:
    doctors = len(profiles[0].indptr) - 1
    directions = vectors.new_zeros(doctors, len(profiles), vectors.shape[1], dtype=precision)
    for start in range(0, doctors, DOCTORS_AT_ONCE):
        rows = slice(start, start + DOCTORS_AT_ONCE)
        for place, profile in enumerate(profiles):
            some = profile[rows] if doctors > DOCTORS_AT_ONCE else profile
            directions[rows, place] = normalize(multiply(to_torch(some, vectors.device), vectors))
    return directions
