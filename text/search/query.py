"""A typed text as the things that it names, each with the ways in which a question may word it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..shorthand import LONGEST_TERM, Shorthand, Wording
from ..terms import Terms, is_unspaced, read, terms
from .spelling import LONGER, Spelling

MOST_TERMS = 1000
FEW_WORDS = 6  # among so few, "all" and "as" may be leukemia and aortic stenosis
FEW_QUESTIONS = 2  # a word that no more have may be misspelt, there too
MOST_GUESSED, MOST_GUESSES = 8, 8  # words of one text, and what each may stand for

_QUOTED = re.compile(r'["“”„«»]([^"“”„«»]+)["“”„«»]')
_NUMBERED = re.compile(r"([a-z]+)(\d+)")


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


class QueryReader:
    def __init__(self, shorthand: Shorthand, spelling: Spelling) -> None:
        self._shorthand, self._spelling = shorthand, spelling

    def concepts(self, text: str) -> list[Concept]:
        """In order. The longest run of terms that the shorthand knows is taken first."""
        words = read(text)
        typed = [(word, term) for word, of_word in words for term in of_word]
        found = list(self._grouped(typed[:MOST_TERMS]))
        stop_words = {
            word.lower() for word, its in words if not its and (word.isupper() or len(words) <= FEW_WORDS)
        }
        for word in sorted(stop_words):
            if others := self._shorthand.wordings((word,)):
                found.append(Concept([Wording(word, (word,)), *others], is_doubtful=True))
        return found

    def with_guesses(self, concepts: Sequence[Concept], frequency: Callable[[Wording], int]) -> list[Concept]:
        """With what a rare word, or the last one, may stand for. `frequency` counts questions.

        Two Chinese characters that no question has together are seldom a word, and are left out.
        """

        def is_used(word: str) -> bool:
            return bool((own := tuple(terms(word))) and frequency(Wording(word, own)))

        found, guessed = [], 0
        for concept in concepts:
            word, count = concept.typed.text.lower(), frequency(concept.typed)
            if not concept.is_plain or guessed == MOST_GUESSED or is_unspaced(word):
                found += [concept] if count or not _is_character_pair(concept) else []
                continue
            guesses = self._spelling.completions(word) if not count or concept is concepts[-1] else {}
            if count <= FEW_QUESTIONS:
                guesses, guessed = guesses | self._spelling.corrections(word, is_used), guessed + 1
            wordings = {each.terms: each for pair in guesses.items() for each in self._wordings_of(*pair)}
            counts = {
                each: frequency(each) for each in wordings.values() if each.terms != concept.typed.terms
            }
            likeliest = sorted(filter(counts.get, counts), key=lambda each: (-each.credit, -counts[each]))
            found.append(concept._replace(wordings=[concept.typed, *likeliest[:MOST_GUESSES]]))
        return found

    def _wordings_of(self, guess: str, credit: float) -> list[Wording]:
        """With its shorthand, so that a misspelt brand finds its generic."""
        if not (own := tuple(terms(guess))):
            return []
        others = self._shorthand.wordings(own) if credit != LONGER else []
        return [each._replace(credit=each.credit * credit) for each in (*others, Wording(guess, own))]

    def _grouped(self, typed: Sequence[tuple[str, str]]) -> Iterator[Concept]:
        start = 0
        while start < len(typed):
            for end in range(min(start + LONGEST_TERM, len(typed)), start, -1):
                words, run = zip(*typed[start:end], strict=True)
                if (others := self._others(run)) or end == start + 1:
                    yield Concept([Wording(" ".join(words), run), *others], is_plain=not others)
                    start = end
                    break

    def _others(self, run: Terms) -> list[Wording]:
        """B12 and B 12 are one thing."""
        others, joined = self._shorthand.wordings(run), "".join(run)
        if len(run) > 2 or not (parts := _NUMBERED.fullmatch(joined)):
            return others
        if len(run) == 1:
            return [*others, Wording(" ".join(parts.groups()), parts.groups())]
        if run == parts.groups() and joined in self._spelling:
            return [*others, Wording(joined, (joined,)), *self._shorthand.wordings((joined,))]
        return others


def spelled_out(text: str, concepts: Sequence[Concept], witnesses: Iterable[set[str]]) -> str:
    """An encoder knows little shorthand. It gets each concept in the wording of the best match too.

    `witnesses` are the terms of the best matches, in order.
    """
    if not (open_concepts := [concept for concept in concepts if len(concept.wordings) > 1]):
        return text
    witnesses, added = list(witnesses), dict[str, None]()
    for concept in open_concepts:
        found = (each for witness in witnesses for each in concept.wordings if witness.issuperset(each.terms))
        if (wording := next(found, concept.typed)) is not concept.typed:
            added[wording.text] = None
    return " ".join([*added, text])


def phrases_in(text: str) -> list[Terms]:
    """What stands between quotation marks."""
    return [phrase for quoted in _QUOTED.findall(text) if (phrase := tuple(terms(quoted)))]


def _is_character_pair(concept: Concept) -> bool:
    [term, *others] = concept.typed.terms
    return not others and len(term) == 2 and bool(is_unspaced(term))
