"""What else a few terms may be called: by the built-in list, the site's texts and the site's synonyms."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from .lexicon import ABBREVIATIONS, BRANDS, OTHER_NAMES
from .terms import STOP_WORDS, Terms, terms

Pair = tuple[str, str]  # a term and what it means

LONGEST_TERM = 12  # in terms
MOST_WORDINGS = 10  # of one term
SHORT_FORM = 0.85  # the credit for a short form of what was typed, if it has no other sense

_BRACKETED = re.compile(r"\(([a-zA-Z][\w-]{1,9})\)")
_CLAUSE_END = re.compile(r"[.,;:?!()\n]")


class Wording(NamedTuple):
    """`credit`, from 0 to 1, is how surely a text with these terms says what was typed."""

    text: str
    terms: Terms
    credit: float = 1.0


class _Dictionary:
    """Pairs, both ways round. One that is added twice must be removed twice."""

    def __init__(self, pairs: Iterable[Pair] = ()) -> None:
        self._senses = defaultdict[Terms, Counter[Wording]](Counter)
        self._names = defaultdict[Terms, Counter[Wording]](Counter)
        self.count(pairs, 1)

    def count(self, pairs: Iterable[Pair], step: int) -> None:
        for term, means in pairs:
            name, sense = wording_of(term), wording_of(means)
            if name.terms and sense.terms and name.terms != sense.terms:
                self._senses[name.terms][sense] += step
                self._names[sense.terms][name] += step

    def senses(self, name: Terms) -> list[Wording]:
        return _commonest_first(self._senses.get(name))

    def names(self, sense: Terms) -> list[Wording]:
        return _commonest_first(self._names.get(sense))


class Shorthand:
    """A term in the site's synonyms has only the senses that those give it."""

    def __init__(self) -> None:
        self._built_in = _built_in()
        self._defined, self._synonyms = _Dictionary(), _Dictionary()

    def set_synonyms(self, pairs: Iterable[Pair]) -> None:
        self._synonyms = _Dictionary(pairs)

    def learn(self, definitions: Iterable[Pair]) -> None:
        self._defined.count(definitions, 1)

    def forget(self, definitions: Iterable[Pair]) -> None:
        self._defined.count(definitions, -1)

    def wordings(self, typed: Terms) -> list[Wording]:
        """Its senses, and then the other names of those and of itself: Lasix, furosemide and frusemide."""
        senses = self._senses(typed)
        found = {sense.terms: sense for sense in senses}
        for sense in typed, *found:
            for name in self._names(sense):
                found.setdefault(name.terms, name)
        found.pop(typed, None)
        return list(found.values())[:MOST_WORDINGS]

    def _senses(self, name: Terms) -> list[Wording]:
        senses = self._synonyms.senses(name) or self._built_in.senses(name) + self._defined.senses(name)
        return list({sense.terms: sense for sense in senses}.values())

    def _names(self, sense: Terms) -> Iterator[Wording]:
        for dictionary in self._synonyms, self._built_in, self._defined:
            for name in dictionary.names(sense):
                senses = [each.terms for each in self._senses(name.terms)]
                if sense in senses:
                    yield name._replace(credit=SHORT_FORM / (1 + senses.index(sense)) ** 0.5)


def built_in_senses(name: Terms) -> list[Wording]:
    return _built_in().senses(name)


@cache
def _built_in() -> _Dictionary:
    return _Dictionary([*ABBREVIATIONS, *BRANDS, *OTHER_NAMES])


def definitions_in(text: str) -> list[Pair]:
    """Such as "pulmonary embolism (PE)", by the rule of Schwartz and Hearst (2003)."""
    found = []
    for bracket in _BRACKETED.finditer(text):
        short = bracket[1]
        if sum(map(str.isupper, short)) >= 2:
            clause = _CLAUSE_END.split(text[max(bracket.start() - 200, 0) : bracket.start()])[-1]
            words = clause.split()[-min(len(short) + 5, 2 * len(short)) :]
            if long := _long_form(short.lower(), " ".join(words).lower()):
                found.append((short, long))
    return found


def _long_form(short: str, before: str) -> str | None:
    """The shortest ending that holds the letters in order, the first at the start of a word."""
    first, *others = filter(str.isalnum, short)
    end = len(before)
    for letter in reversed(others):
        if (end := before.rfind(letter, 0, end)) < 0:
            return None
    starts = [start.start() for start in re.finditer(rf"\b{first}", before[:end])]
    return before[starts[-1] :] if starts and len(before) - starts[-1] > 2 * len(short) else None


@lru_cache(2**14)
def wording_of(text: str) -> Wording:
    """A site's abbreviation may be a stop word, such as AT."""
    return Wording(text, tuple(terms(text)) or tuple({text.lower()} & STOP_WORDS))


def _commonest_first(counts: Counter[Wording] | None) -> list[Wording]:
    return [wording for wording, count in counts.most_common() if count > 0] if counts else []
