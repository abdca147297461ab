"""Which words a misspelt or unfinished one may stand for. Stems will not do, since a typo moves the cut."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from ..lexicon import ABBREVIATIONS, BRANDS, OTHER_NAMES
from ..terms import read

NEAR_MISSES = {1: (5, 0.8), 2: (9, 0.6)}  # by edits: the shortest word, and the credit
SHORTEST_PREFIX, LONGER = 3, 0.7  # the latter is the credit for a word that only begins so
OPPOSITES = (("hypo", "hyper"), ("micro", "macro"), ("inter", "intra"), ("ab", "ad"))

Guesses = dict[str, float]  # words, with their credit


class Spelling:
    """The words of the built-in list, and all that the site's public questions have had."""

    def __init__(self) -> None:
        self._known = set[str]()
        self._by_length, self._by_start = defaultdict[int, list[str]](list), defaultdict[str, list[str]](list)
        self.learn(
            word for pair in (*ABBREVIATIONS, *BRANDS, *OTHER_NAMES) for word, _ in read(" ".join(pair))
        )
        self._built_in = frozenset(self._known)

    def __contains__(self, word: str) -> bool:
        return word in self._known

    def learn(self, words: Iterable[str]) -> None:
        for word in set(map(str.lower, words)) - self._known:
            self._known.add(word)
            self._by_length[len(word)].append(word)
            self._by_start[word[:SHORTEST_PREFIX]].append(word)

    def completions(self, start: str) -> Guesses:
        words = self._by_start.get(start[:SHORTEST_PREFIX], ()) if len(start) >= SHORTEST_PREFIX else ()
        return {word: LONGER for word in words if word.startswith(start) and word != start}

    def corrections(self, typed: str, is_used: Callable[[str], bool]) -> Guesses:
        """The nearest that are built in or still used. A medical word is taken to be spelled as meant."""
        for edits, (shortest, credit) in NEAR_MISSES.items():
            if len(typed) < shortest or typed in self._built_in or not typed.isalpha():
                break
            lengths = range(len(typed) - edits, len(typed) + edits + 1)
            near = (
                word
                for length in lengths
                for word, *_ in extract(
                    typed, self._by_length[length], scorer=OSA.distance, score_cutoff=edits, limit=None
                )
                if word in self._built_in or is_used(word)
            )
            if found := {word: credit for word in near if word != typed and not _are_opposite(typed, word)}:
                return found
        return {}


def _are_opposite(one: str, other: str) -> bool:
    return any(
        one.startswith(first) and other.startswith(second)
        for pair in OPPOSITES
        for first, second in (pair, reversed(pair))
    )
