"""Search, and "already asked?": the words' score and the meaning's, added."""

import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..default_encoder import DEFAULT
from ..encoder import Encoder
from ..markup import plain_text
from ..shorthand import Pair, Shorthand
from ..terms import Terms, terms
from .duplicates import is_duplicate
from .meaning import MeaningIndex
from .query import Concept, QueryReader, phrases_in, spelled_out
from .scoring import CREDIT, Scoring
from .snippets import snippet
from .threads import Thread
from .words import ANSWERS, QUESTION, TITLE, Filter, Match, Visibility, WordIndex, required_query

WORDS, MEANING = 0.45, 0.55
UNRELATED = 0.1  # the cosine of two texts that have only medicine in common
LEAST_SCORE, LEAST_OF_BEST = 0.2, 0.4
HAS_ALL = (
    0.8 * CREDIT[ANSWERS]
)  # the words' score of a question that has the whole query, which is always given
LEAST_DUPLICATE = 0.4  # a question that scores less is not worth reading again
WELL_ANSWERED = 0.05  # the most that it adds to a search's score, as a share
CANDIDATES = 100  # by words and by meaning, beyond those that are to be given
WITNESSES = 5  # the best by words, which say what an abbreviation means on this site
AT_ONCE = 2000  # questions whose kept vectors are read together


class Hit(NamedTuple):
    id: str
    score: float
    title: str | None
    answered: bool
    snippet: str = ""
    is_duplicate: bool = False


class _Entry(NamedTuple):
    """What is kept of a thread, outside the two indexes."""

    id: str
    title: str
    is_answered: bool
    quality: float
    definitions: list[Pair]
    labels: tuple[str, ...]
    digest: int


class _Scored(NamedTuple):
    score: float
    row: int
    match: Match
    has_meaning: bool


class SearchEngine:
    """For one thread at a time. Only the questions that are `public` teach it words and abbreviations."""

    def __init__(self, encoder: Encoder | None = None, public: Visibility | None = None) -> None:
        self.shorthand, self._words, self._public = Shorthand(), WordIndex(), public or Visibility()
        self._reader = QueryReader(self.shorthand, self._words.spelling)
        self.meaning = encoder and MeaningIndex(encoder)
        self._rows, self._entries = dict[str, int](), dict[int, _Entry]()
        self._labelled = defaultdict[tuple[str, ...], set[int]](set)

    def ids(self) -> list[str]:
        return [entry.id for entry in self._entries.values()]

    def is_answered(self, id: str) -> bool:
        entry = self._entries.get(self._rows.get(id, -1))
        return bool(entry and entry.is_answered)

    def replace(self, ids: Iterable[str], threads: Iterable[Thread]) -> None:
        """Takes in the threads that differ, and removes the other `ids`. Nothing is encoded yet."""
        gone, added = set(ids), 0
        try:
            for thread in threads:
                gone.discard(thread.id)
                added += self._put(thread)
                if self.meaning and added == AT_ONCE:
                    self.meaning.take_kept(added)
                    added = 0
            for id in gone & self._rows.keys():
                self._remove(self._rows[id])
        finally:
            self._words.commit()
        if self.meaning and added:
            self.meaning.take_kept(added)

    def encode_some(self, seconds: float) -> int:
        """Of the questions that wait for vectors, the newest. Gives how many are left."""
        deadline = time.monotonic() + seconds
        while self.meaning and self.meaning.waiting and time.monotonic() < deadline:
            self.meaning.encode_newest()
        return self.meaning.waiting if self.meaning else 0

    def search(
        self, text: str, wanted: Filter, k: int, shown: Container[str] = (), skip: int = 0
    ) -> list[Hit]:
        """In titles, bodies and answers. `shown` are left out, and `skip` is their number."""
        concepts, found = self._searched(text, wanted, k + skip)
        unseen = (each for each in found if self._entries[each.row].id not in shown)
        return [
            self._hit(each)._replace(snippet=snippet(self._words.texts(each.match), concepts))
            for each in islice(unseen, k)
        ]

    def matching(self, text: str, wanted: Filter, k: int) -> list[str]:
        """Only the ids of a search, which is quicker."""
        _, found = self._searched(text, wanted, k)
        return [self._entries[each.row].id for each in islice(found, k)]

    def similar(self, text: str, wanted: Filter, k: int) -> list[Hit]:
        """By the questions' own wording alone, so that the same one comes first, answered or not."""
        text = plain_text(text)
        _, found = self._scored(text, (TITLE, QUESTION), wanted, (), k)
        typed = self._reader.concepts(text)
        return [
            self._hit(each)._replace(is_duplicate=self._is_duplicate(typed, each))
            for each in islice(_best_first(found), k)
        ]

    def _put(self, thread: Thread) -> bool:
        row, digest = self._rows.setdefault(thread.id, len(self._rows)), hash(repr(thread))
        if row in self._entries and self._entries[row].digest == digest:
            return False
        self._remove(row)
        is_public = self._public.shows(thread.labels)
        definitions = thread.definitions if is_public else []
        labels = tuple(thread.labels)
        self._entries[row] = _Entry(
            thread.id, thread.title, thread.is_answered, thread.quality, definitions, labels, digest
        )
        self._labelled[labels].add(row)
        self.shorthand.learn(definitions)
        self._words.add(row, thread, is_public)
        if self.meaning:
            self.meaning.add(row, thread.passages)
        return True

    def _remove(self, row: int) -> None:
        if entry := self._entries.pop(row, None):
            self._labelled[entry.labels].remove(row)
            self.shorthand.forget(entry.definitions)
            self._words.remove(row)
            if self.meaning:
                self.meaning.remove(row)

    def _searched(self, text: str, wanted: Filter, depth: int) -> tuple[list[Concept], Iterator[_Scored]]:
        concepts, found = self._scored(text, (TITLE, QUESTION, ANSWERS), wanted, phrases_in(text), depth)
        lifted = [
            each._replace(score=each.score * (1 + WELL_ANSWERED * self._entries[each.row].quality))
            for each in found
        ]
        return concepts, _best_first(lifted)

    def _scored(
        self, text: str, fields: Sequence[str], wanted: Filter, phrases: Sequence[Terms], depth: int
    ) -> tuple[list[Concept], list[_Scored]]:
        scoring, typed = Scoring(self._words, fields, wanted.visibility), self._reader.concepts(text)
        if not (concepts := self._reader.with_guesses(typed, scoring.frequency)):
            return [], []
        depth += CANDIDATES
        query, required = scoring.query(concepts), required_query(wanted, phrases)
        matches = self._words.best(query, required, depth)
        cosines, with_answers = {}, ANSWERS in fields
        witnesses = (set(terms(self._words.texts(match)[0])) for match in islice(matches.values(), WITNESSES))
        text = spelled_out(text, concepts, witnesses)
        if self.meaning and (vector := self.meaning.encoder.encode([text])[0]).any():
            nearest = self.meaning.nearest(vector, depth, with_answers, self._hidden(wanted.visibility))
            if unmatched := [row for row in nearest if row not in matches]:
                matches |= self._words.among(unmatched, query, required)
            cosines = self.meaning.cosines(vector, matches, with_answers)
        return concepts, [_added(row, match, cosines.get(row)) for row, match in matches.items()]

    def _hidden(self, visibility: Visibility) -> Iterator[int]:
        """These may not take the places of those that are nearest in meaning."""
        for labels, rows in self._labelled.items():
            if not visibility.shows(labels):
                yield from rows

    def _is_duplicate(self, typed: Sequence[Concept], found: _Scored) -> bool:
        """Of the title alone, or of the whole question: an app may send either."""
        if found.score < LEAST_DUPLICATE:
            return False
        title, body, *_ = self._words.texts(found.match)
        is_gauged = found.has_meaning and self.meaning and self.meaning.encoder.name == DEFAULT
        texts = [title, f"{title}\n{body}"] if len(typed) > len(title.split()) else [title]
        return any(
            is_duplicate(typed, self._reader.concepts(text), found.score if is_gauged else None)
            for text in texts
        )

    def _hit(self, found: _Scored) -> Hit:
        entry = self._entries[found.row]
        return Hit(entry.id, found.score, entry.title or None, entry.is_answered)


def _added(row: int, match: Match, cosine: float | None) -> _Scored:
    """Where there is no vector, the words stand in for the meaning."""
    if cosine is None:
        return _Scored(match.score * (WORDS + 0.7 * MEANING), row, match, False)
    meaning = max(cosine - UNRELATED, 0) / (1 - UNRELATED)
    return _Scored(WORDS * match.score + MEANING * meaning, row, match, True)


def _best_first(found: Sequence[_Scored]) -> Iterator[_Scored]:
    least = max(LEAST_SCORE, LEAST_OF_BEST * max((each.score for each in found), default=0))
    kept = (each for each in found if each.score >= least or each.match.score >= HAS_ALL)
    return iter(sorted(kept, key=lambda each: (-each.score, -each.row)))
