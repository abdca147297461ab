"""Keywords without a model: the phrases that a question uses and few others do."""

from collections import Counter
from collections.abc import Sequence
from math import log

from .phrases import phrases_in, without_overlap

_TITLE_REPEATS = 2


class TfidfKeywords:
    def __init__(self, corpus: Sequence[str]) -> None:
        self._size = len(corpus)
        self._texts_with = Counter(phrase for text in corpus for phrase in set(phrases_in(text)))

    def __call__(self, texts: Sequence[str]) -> list[list[str]]:
        return [self._keywords(text) for text in texts]

    def _keywords(self, text: str) -> list[str]:
        counts = Counter(phrases_in(text) + _TITLE_REPEATS * phrases_in(text.partition("\n")[0]))

        def merit(phrase: str) -> tuple[bool, float, int]:
            rarity = sum(log(self._size / self._texts_with[word]) for word in phrase.split())
            # A phrase that no other question has links it to nothing, and is often an accident of wording.
            return self._texts_with[phrase] > 1, (1 + log(counts[phrase])) * rarity, -len(phrase)

        return without_overlap(sorted(counts, key=merit, reverse=True))
