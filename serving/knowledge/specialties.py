"""How well a specialty fits a question. It adds to other evidence, and alone is the weakest."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ...text.encoder import Encoder
from ...text.knowledge.scores import LEAST_MATCH, SPECIALTY, Evidence
from ...text.search.query import Concept
from ...text.terms import terms
from .doctors import Profile

NAMED = 0.6  # the match of one that the question names


class Specialties:
    """Of one question, by its concepts and by its `vector` if it has one."""

    def __init__(
        self, concepts: Sequence[Concept], vector: np.ndarray | None, encoder: Encoder | None
    ) -> None:
        self._terms = {term for concept in concepts for term in concept.typed.terms}
        self._vector, self._encoder = vector, encoder

    def evidence(self, profiles: Sequence[Profile]) -> Iterator[Evidence]:
        matches = self.fitting({each.field for each in profiles if each.field})
        for each in profiles:
            if each.field in matches:
                yield Evidence(each.id, "specialty", None, each.field, SPECIALTY, matches[each.field])

    def fitting(self, fields: Iterable[str]) -> dict[str, float]:
        """Each with its match."""
        fields = list(fields)
        matches = np.array([NAMED * self._is_named(field) for field in fields])
        if self._encoder and self._vector is not None:
            matches = np.maximum(matches, self._encoder.vectors(fields) @ self._vector)
        return {
            field: match
            for field, match in zip(fields, matches.tolist(), strict=True)
            if match >= LEAST_MATCH
        }

    def _is_named(self, field: str) -> bool:
        return any(name and self._terms.issuperset(name) for name in map(terms, field.split(",")))
