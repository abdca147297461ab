"""Whether a question is close enough to a typed one to stop the asker with.

To an encoder, two questions hardly differ if one has another drug, disease or stage. So those are looked for.
"""

from collections.abc import Sequence
from itertools import pairwise

from ..lexicon import ABBREVIATIONS, BRANDS, OTHER_NAMES
from ..terms import is_qualifier, terms
from .query import Concept

LEAST_SCORE = 0.65  # of words and meaning together
SWAPPED = 0.4  # where no more of either text differs, one thing has been put in the place of another
MEDICAL_TERMS = {term for _, means in (*ABBREVIATIONS, *BRANDS, *OTHER_NAMES) for term in terms(means)}


def is_duplicate(typed: Sequence[Concept], stored: Sequence[Concept], score: float | None) -> bool:
    """`score` is None unless the default encoder had a part in it. Then only the same concepts will do."""
    typed, stored = ([each for each in some if not each.is_doubtful] for some in (typed, stored))
    ours, theirs = ([term for each in some for term in each.typed.terms] for some in (typed, stored))
    missed = [each for each in typed if not each.is_among(set(theirs))]
    added = [each for each in stored if not each.is_among(set(ours))]
    if not typed or _has_other_qualifiers(ours, theirs) or _negations(ours) != _negations(theirs):
        return False
    if not missed and not added:
        return not _is_turned_round(ours, theirs)
    is_swap = len(missed) <= SWAPPED * len(typed) and len(added) <= SWAPPED * len(stored)
    tells_apart = _is_medical if is_swap else _is_named
    is_other_case = any(map(tells_apart, missed)) and any(map(tells_apart, added))
    is_other_case |= is_swap and len(missed) == len(added) == 1
    return not is_other_case and score is not None and score >= LEAST_SCORE


def _has_other_qualifiers(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Such as ER-positive, HER2-negative and ER-negative, HER2-positive, which have the same terms."""
    one, other = ({pair for pair in pairwise(some) if is_qualifier(pair[1])} for some in (ours, theirs))
    return bool({head for head, _ in one - other} & {head for head, _ in other - one})


def _negations(found: Sequence[str]) -> set[str]:
    return {"non", "without"}.intersection(found)


def _is_turned_round(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Two have changed places while the rest stayed, as in a switch from warfarin to apixaban."""
    moved = sum(one != other for one, other in zip(ours, theirs, strict=False))
    return sorted(ours) == sorted(theirs) and moved == 2 < len(ours)


def _is_named(concept: Concept) -> bool:
    return not concept.is_plain or is_qualifier(concept.typed.terms[0])


def _is_medical(concept: Concept) -> bool:
    return _is_named(concept) or concept.typed.terms[0] in MEDICAL_TERMS
