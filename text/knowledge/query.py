"""A question as a query of works. The score is near a cosine of TF-IDF: about 1 for a work on its subject."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from tantivy import Occur, Query

from ..search.query import Concept
from ..search.words import any_of
from ..shorthand import Wording
from ..terms import is_qualifier
from .index import WorkReader
from .works import joined

MOST_CONCEPTS = 48  # the weightiest of a long text
MOST_POSTINGS = 2_000_000  # that one index is to read; the commonest concepts say least and cost most
SMALL_INDEX = 1000  # works; among far fewer, the share that has a term says little
UNKNOWN = 0.5  # a word that no work has may be the subject, or a slip, and weighs this share of a rare one


class _Weighted(NamedTuple):
    """A concept's wordings, the typed one first. `norm` is its length in the question's vector."""

    wordings: list[Wording]
    weight: float
    norm: float
    frequency: int


class WorkQuery:
    """Each index's works are scored by the same weights."""

    def __init__(
        self, title: Sequence[Concept], body: Sequence[Concept], readers: Sequence[WorkReader]
    ) -> None:
        self._readers, self._rarity = readers, cache(self._rarity_of)
        counts = Counter([*_wordings(title), *_wordings(title), *_wordings(body)])
        weighted = [self._weighted(list(wordings), count) for wordings, count in counts.items()]
        # Most qualifiers that no work has are ages and doses.
        weighted = [each for each in weighted if each.frequency or "_" not in each.wordings[0].terms[-1]]
        weightiest = sorted(weighted, key=lambda each: -each.norm)[:MOST_CONCEPTS]
        self._concepts = [each for each in weightiest if each.frequency]
        self._norm = math.hypot(*(each.norm for each in weightiest))

    def of(self, reader: WorkReader) -> Query:
        """Each concept counts once, by its best wording."""
        clauses, postings = [], 0
        for concept in self._concepts:
            if postings <= MOST_POSTINGS:
                clauses.append(self._best_wording(reader, concept))
            postings += sum(reader.frequency(term) for term in concept.wordings[0].terms)
        return any_of(clauses)

    def _best_wording(self, reader: WorkReader, concept: _Weighted) -> Query:
        """Any of the typed terms counts, but another wording only as a whole."""
        (typed, *others), weight = concept.wordings, concept.weight / self._norm
        ways = [self._terms(reader, typed, weight, Occur.Should)]
        ways += [self._terms(reader, each, weight * each.credit, Occur.Must) for each in others]
        return Query.disjunction_max_query(ways) if others else ways[0]

    def _terms(self, reader: WorkReader, wording: Wording, weight: float, occur: Occur) -> Query:
        total = sum(map(self._rarity, wording.terms))
        queries = [reader.term_query(term, weight * self._rarity(term) / total) for term in wording.terms]
        return queries[0] if len(queries) == 1 else Query.boolean_query([(occur, each) for each in queries])

    def _weighted(self, wordings: list[Wording], count: int) -> _Weighted:
        typed, *others = wordings
        others = [each for each in others if min(map(self._frequency, each.terms))]
        frequency = max(map(self._frequency, typed.terms)) + len(others)
        factor = (1 + math.log(count)) * (1 if frequency else UNKNOWN)
        weights = [factor * self._rarity(term) for term in typed.terms]
        return _Weighted([typed, *others], sum(weights), math.hypot(*weights), frequency)

    def _frequency(self, term: str) -> int:
        return sum(reader.frequency(term) for reader in self._readers)

    def _rarity_of(self, term: str) -> float:
        """Where it is commonest: "thanks" is rare among papers, and "cohort" among questions."""
        shares = [reader.frequency(term) / (reader.size + SMALL_INDEX) for reader in self._readers]
        overall = (self._frequency(term) + 0.5) / (sum(reader.size for reader in self._readers) + 1)
        return math.log(1 / max(overall, *shares))


def _wordings(concepts: Sequence[Concept]) -> Iterator[tuple[Wording, ...]]:
    """In the index's terms. A qualifier joins each wording of what it follows: hep C is hepatitis C."""
    endings = [""]
    for concept in (concept for concept in concepts if not concept.is_doubtful):
        befores = endings if is_qualifier(concept.typed.terms[0]) else [""]
        wordings = (
            Wording("", tuple(joined(each.terms, before)), each.credit)
            for each in concept.wordings
            for before in befores
        )
        yield tuple(dict.fromkeys(wordings))
        endings = [each.terms[-1] for each in concept.wordings]
