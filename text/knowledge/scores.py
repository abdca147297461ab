"""From how like a question each work is, to how well each doctor knows its subject."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import log1p
from typing import NamedTuple

import numpy as np

from ..search.threads import MANY_VOTES

WORDS = 0.3  # the words' score is added at this weight to the cosine of the meanings
WORDS_FOR_MEANING = 0.75  # the cosine that a unit of that score stands for, where there are no vectors
LEAST_MATCH = 0.3  # below it, a work has only medicine in common with the question
REAL_MATCH = 0.6  # from which it is on the question's subject
POOLING = (1, 0.5, 0.25)  # a doctor is as good as their best few works
HALF_LIFE_YEARS, LASTING = 8, 0.6  # that share of a work's weight never fades
ABOUT, SPECIALTY, PLAIN_ANSWER, DOWNVOTED = 0.8, 0.4, 0.5, 0.15  # weights, where a new paper's is 1


class Evidence(NamedTuple):
    """A work of a doctor's. `reason`, `reason_id` and `title` name it, and `match` is from 0 to about 1."""

    doctor_id: str
    reason: str
    reason_id: str | None
    title: str | None
    weight: float
    match: float

    @property
    def strength(self) -> float:
        """Squared, so that one work on the subject beats several near it."""
        return self.weight * self.match**2

    @property
    def is_real(self) -> bool:
        """Whether it is reason enough to ask someone who has never been active."""
        return self.match >= REAL_MATCH and self.weight > DOWNVOTED and self.reason != "specialty"


class Knower(NamedTuple):
    """`evidence` is their strongest, among the real if they have any."""

    score: float
    evidence: Evidence


def matches(words: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """Of works in order of their words' scores. A cosine is NaN where there is no vector.

    Those further down are taken to mean a little less than the ones that were encoded.
    """
    if (is_known := ~np.isnan(cosines)).any():
        guesses = np.quantile(cosines[is_known], 0.25) * words / max(words[is_known].min(), 1e-9)
        guesses = np.minimum(guesses, np.quantile(cosines[is_known], 0.25))
    else:
        guesses = WORDS_FOR_MEANING * words
    return WORDS * words + np.where(is_known, cosines, guesses)


def freshness(years: float | None) -> float:
    """A work without a date counts as one of middle age."""
    half_lives = 1 if years is None else max(years, 0) / HALF_LIFE_YEARS
    return LASTING + (1 - LASTING) * 0.5**half_lives


def answer_weight(votes: int, is_accepted: bool) -> float:
    if votes < 0 and not is_accepted:
        return DOWNVOTED
    liked = min(log1p(max(votes, 0)) / log1p(MANY_VOTES), 1)
    return PLAIN_ANSWER + (1 - PLAIN_ANSWER) * (liked + is_accepted) / 2


def best_first(evidence: Iterable[Evidence]) -> list[Knower]:
    """A question counts once for a doctor, by its own text or by their answer's."""
    by_doctor = defaultdict[str, dict[tuple[str, str | None], Evidence]](dict)
    for each in sorted(evidence, key=lambda each: -each.strength):
        if each.match >= LEAST_MATCH:
            by_doctor[each.doctor_id].setdefault((each.reason, each.reason_id), each)
    found = [_knower(list(own.values())) for own in by_doctor.values()]
    return sorted(found, key=lambda each: (-each.score, each.evidence.doctor_id))


def _knower(strongest: Sequence[Evidence]) -> Knower:
    pooled = sum(share * each.strength for share, each in zip(POOLING, strongest, strict=False))
    return Knower(pooled / (1 + pooled), max(strongest, key=lambda each: each.is_real))
