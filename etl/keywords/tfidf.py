"""Keywords without a model: the phrases that a question uses and few others do."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import log

from .phrases import phrases_in, without_overlap

_TITLE_REPEATS = 2


class TfidfKeywords:
    """A question is compared with those that all its readers may see: the open ones, and its own group's."""

    def __init__(self, corpus: Iterable[tuple[str, str]]) -> None:
        """Each text comes with its audience, which is empty for everyone."""
        self._sizes = Counter[str]()
        self._texts_with = defaultdict[str, Counter[str]](Counter)
        for text, audience in corpus:
            self._sizes[audience] += 1
            self._texts_with[audience].update(set(phrases_in(text)))

    def __call__(self, texts: Sequence[str], audiences: Sequence[str]) -> list[list[str]]:
        return [self._keywords(text, {"", audience}) for text, audience in zip(texts, audiences, strict=True)]

    def _keywords(self, text: str, audiences: set[str]) -> list[str]:
        counts = Counter(phrases_in(text) + _TITLE_REPEATS * phrases_in(text.partition("\n")[0]))
        size = sum(self._sizes[audience] for audience in audiences)

        def texts_with(phrase: str) -> int:
            return sum(self._texts_with[audience][phrase] for audience in audiences)

        def merit(phrase: str) -> tuple[bool, float, int]:
            rarity = sum(log(size / texts_with(word)) for word in phrase.split())
            # A phrase that no other question has links it to nothing, and is often an accident of wording.
            return texts_with(phrase) > 1, (1 + log(counts[phrase])) * rarity, -len(phrase)

        return without_overlap(sorted(counts, key=merit, reverse=True))
