"""A typed text as the things that it names, each with the ways in which a question may word it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..shorthand import LONGEST_TERM, Shorthand, Wording
from ..terms import Terms, read, terms

MOST_TERMS = 1000
FEW_WORDS = 6  # among so few, "all" and "as" may be leukemia and aortic stenosis
_QUOTED = re.compile(r'["“”„«»]([^"“”„«»]+)["“”„«»]')


class Concept(NamedTuple):
    """One term, or several that the shorthand knows as one. The first wording is the typed one.

    One that `is_plain` is a term that the shorthand does not know, and may be misspelt or unfinished.
    One that `is_doubtful` is a stop word that may be an abbreviation. It counts only where it is found.
    """

    wordings: list[Wording]
    is_plain: bool = False
    is_doubtful: bool = False

    @property
    def typed(self) -> Wording:
        return self.wordings[0]

    def is_among(self, found: set[str]) -> bool:
        return any(found.issuperset(wording.terms) for wording in self.wordings)


def concepts_in(text: str, shorthand: Shorthand) -> list[Concept]:
    """In order. The longest run of terms that the shorthand knows is taken first."""
    words = read(text)
    typed = [(word, term) for word, of_word in words for term in of_word]
    found = list(_grouped(typed[:MOST_TERMS], shorthand))
    stop_words = {word.upper() for word, of_word in words if not of_word}
    for word in sorted(stop_words) if len(words) <= FEW_WORDS else ():
        in_capitals = Wording(word, tuple(terms(word)))
        if others := shorthand.wordings(in_capitals.terms):
            found.append(Concept([in_capitals, *others], is_doubtful=True))
    return found


def phrases_in(text: str) -> list[Terms]:
    """What stands between quotation marks."""
    return [phrase for quoted in _QUOTED.findall(text) if (phrase := tuple(terms(quoted)))]


def _grouped(typed: Sequence[tuple[str, str]], shorthand: Shorthand) -> Iterator[Concept]:
    start = 0
    while start < len(typed):
        for end in range(min(start + LONGEST_TERM, len(typed)), start, -1):
            words, run = zip(*typed[start:end], strict=True)
            if (others := shorthand.wordings(run)) or end == start + 1:
                yield Concept([Wording(" ".join(words), run), *others], is_plain=not others)
                start = end
                break
