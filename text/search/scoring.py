"""Concepts as a Tantivy query, whose score is the share of them that a question has.

A rare concept has a larger share than a common one. Each counts once, by its best wording in its best field,
so an abbreviation weighs no more for being spelled out in five words.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial

from tantivy import Occur, Query

from ..shorthand import Wording
from ..terms import Terms, is_qualifier
from .query import Concept
from .words import (
    ANSWERS,
    QUESTION,
    TITLE,
    Filter,
    Visibility,
    WordIndex,
    any_of,
    phrase_query,
    required_query,
)

# A title's is BM25's, which is 1 at the usual length. Elsewhere BM25 would bury a site's first answers,
# for being so much longer than the average.
CREDIT = {TITLE: 1.0, QUESTION: 0.55, ANSWERS: 0.5}
MOST_CONCEPTS = 32  # the rarest of a long text
MOST_OF = 0.6  # the share of a spelled-out form's terms that a title needs
APART = 0.3  # the credit for a qualifier that stands beside something else


class Scoring:
    def __init__(self, index: WordIndex, fields: Sequence[str], visibility: Visibility) -> None:
        self._index, self._fields = index, fields
        self._count = cache(partial(index.count, visible=required_query(Filter(visibility))))

    def query(self, concepts: Sequence[Concept]) -> Query:
        places = {concept.typed.terms: at for at, concept in enumerate(concepts)}.values()
        weights = {at: self._weight(concepts, at) for at in places}
        kept = sorted(weights, key=weights.__getitem__, reverse=True)[:MOST_CONCEPTS]
        total = sum(weights[at] for at in kept if not concepts[at].is_doubtful) or sum(weights.values())
        return any_of(
            Query.boost_query(Query.disjunction_max_query([*self._ways(concepts, at)]), weights[at] / total)
            for at in kept
        )

    def frequency(self, wording: Wording) -> int:
        """An upper bound on the questions that have it."""
        return min(map(self._term_frequency, wording.terms))

    def _weight(self, concepts: Sequence[Concept], at: int) -> float:
        typed = concepts[at].typed.terms
        if len(typed) > 1:
            return sum(map(self._rarity, typed))
        weight = self._index.rarity(self._frequency(concepts[at]))
        return (
            max(weight, self._index.rarity(self._frequency(concepts[at - 1])))
            if _qualifies(typed)
            else weight
        )

    def _frequency(self, concept: Concept) -> int:
        return sum(map(self.frequency, concept.wordings))

    def _term_frequency(self, term: str) -> int:
        return max(self._count(field, term) for field in self._fields if field != TITLE)  # a part of QUESTION

    def _rarity(self, term: str) -> float:
        return self._index.rarity(self._term_frequency(term))

    def _ways(self, concepts: Sequence[Concept], at: int) -> Iterator[Query]:
        typed, *others = concepts[at].wordings
        for field in self._fields:
            if _qualifies(typed.terms) and (pairs := _with_neighbours(concepts, at)):
                yield from (self._phrase(field, pair, 1.0, slop=1) for pair in pairs)
                yield self._phrase(field, typed.terms, APART)
            else:
                yield self._some_of(field, typed, needed=0)
            for wording in others:
                if field == TITLE:  # which is short enough for words that are apart to belong together
                    yield self._some_of(field, wording, needed=MOST_OF)
                else:
                    yield self._phrase(field, wording.terms, wording.credit, slop=1)

    def _some_of(self, field: str, wording: Wording, needed: float) -> Query:
        """Where any share is `needed`, so is every qualifier: type 1 diabetes is no part of type 2."""
        units = _units(wording.terms)
        rarities = [self._rarity(unit[0]) for unit in units]
        clauses = [
            (
                Occur.Must if needed and len(unit) > 1 else Occur.Should,
                self._phrase(field, unit, wording.credit * rarity / sum(rarities), slop=1),
            )
            for unit, rarity in zip(units, rarities, strict=True)
        ]
        optional = math.ceil(needed * len(units)) - sum(occur == Occur.Must for occur, _ in clauses)
        return clauses[0][1] if len(units) == 1 else Query.boolean_query(clauses, max(optional, 0) or None)

    def _phrase(self, field: str, phrase: Terms, credit: float, slop: int = 0) -> Query:
        query = phrase_query(field, phrase, slop)
        if field != TITLE:
            return Query.const_score_query(query, credit * CREDIT[field])
        rarity = sum(self._index.rarity(self._index.frequency(field, term)) for term in phrase)
        return Query.boost_query(query, credit / rarity)  # BM25 multiplies by it


def _qualifies(typed: Terms) -> bool:
    return len(typed) == 1 and is_qualifier(typed[0])


def _with_neighbours(concepts: Sequence[Concept], at: int) -> set[Terms]:
    """Hepatitis B, and B cell."""
    [qualifier] = concepts[at].typed.terms
    before = {(each.terms[-1], qualifier) for other in concepts[:at][-1:] for each in other.wordings}
    after = {(qualifier, each.terms[0]) for other in concepts[at + 1 :][:1] for each in other.wordings}
    return before or after


def _units(phrase: Terms) -> list[Terms]:
    """Each term, but a qualifier together with its neighbour."""
    return [phrase[max(at - 1, 0) :][:2] if is_qualifier(term) else (term,) for at, term in enumerate(phrase)]
