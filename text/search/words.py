"""The questions' terms and texts, in a Tantivy index in memory. A question is known by its row."""

import json
import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from tantivy import DocAddress, Document, Index, Occur, Query, Schema, SchemaBuilder

from ..terms import Terms, read
from .spelling import Spelling
from .threads import Thread

TITLE, QUESTION, ANSWERS = "title", "question", "answers"  # the second has the title, topics and body
EVERY, ANSWERED = "every", "answered"  # flags
WRITER_BYTES = 50_000_000


class Visibility(NamedTuple):
    """Someone may see a question that has no `barred` label, and one of each set that is `needed`."""

    barred: Sequence[str] = ()
    needed: Sequence[Sequence[str]] = ()

    def shows(self, labels: Sequence[str]) -> bool:
        own = set(labels)
        return own.isdisjoint(self.barred) and not any(map(own.isdisjoint, self.needed))


class Filter(NamedTuple):
    """A question must be visible, and have any of the `topics`."""

    visibility: Visibility = Visibility()
    topics: Sequence[str] = ()
    answered: bool | None = None


class Match(NamedTuple):
    score: float
    address: DocAddress  # it holds until the next commit


def _schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_integer_field("row", indexed=True, fast=True)
    builder.add_bytes_field("texts", stored=True)
    for field in TITLE, QUESTION, ANSWERS:
        builder.add_text_field(field, tokenizer_name="whitespace")
    for field in "topic", "label", "flag":
        builder.add_text_field(field, tokenizer_name="raw", index_option="basic")
    return builder.build()


SCHEMA = _schema()


class WordIndex:
    def __init__(self) -> None:
        self._index, self.spelling = Index(SCHEMA), Spelling()
        self._index.config_reader("manual")
        self._writer, self._searcher = self._index.writer(WRITER_BYTES, 1), self._index.searcher()

    def add(self, row: int, thread: Thread, is_public: bool) -> None:
        """Only a public one teaches its words, since they go on to complete and correct anyone's search."""
        as_terms = partial(self._read, learn=is_public)
        title, body, *answers = map(as_terms, thread.texts)
        fields = {
            "row": row,
            "texts": json.dumps(thread.texts, ensure_ascii=False).encode(),
            TITLE: title,
            QUESTION: [title, body, *map(as_terms, thread.topics)],
            ANSWERS: answers,
            "topic": list(thread.topics),
            "label": list(thread.labels),
            "flag": [EVERY, ANSWERED] if thread.is_answered else [EVERY],
        }
        self._writer.add_document(Document.from_dict(fields, SCHEMA))

    def remove(self, row: int) -> None:
        self._writer.delete_documents_by_query(Query.term_query(SCHEMA, "row", row))

    def commit(self) -> None:
        self._writer.commit()
        self._index.reload()
        self._searcher = self._index.searcher()

    def best(self, query: Query, required: Query, limit: int) -> dict[int, Match]:
        """Those that match both, by the scores of the first."""
        both = Query.boolean_query([(Occur.Must, query), (Occur.Must, Query.const_score_query(required, 0))])
        hits = self._searcher.search(both, limit, count=False).hits
        rows = self._searcher.fast_field_values("row", [address for _, address in hits])
        return {int(row or 0): Match(*hit) for row, hit in zip(rows, hits, strict=True)}

    def among(self, rows: Sequence[int], query: Query, required: Query) -> dict[int, Match]:
        """Those of some rows that have what is `required`, whether they match the query or not."""
        chosen = Query.const_score_query(Query.term_set_query(SCHEMA, "row", rows), 0)
        return self.best(
            Query.boolean_query([(Occur.Must, chosen), (Occur.Should, query)]), required, len(rows)
        )

    def texts(self, match: Match) -> list[str]:
        return json.loads(self._searcher.doc(match.address)["texts"][0])

    def frequency(self, field: str, term: str) -> int:
        return self._searcher.doc_freq(field, term)

    def count(self, field: str, term: str, visible: Query) -> int:
        """The frequency among some questions. One among all would tell which words the hidden ones have."""
        if not self.frequency(field, term):
            return 0
        both = Query.term_query(SCHEMA, field, term, "basic").and_must_match(visible)
        return self._searcher.search(both, 1).count  # pyright: ignore[reportAttributeAccessIssue]

    def rarity(self, frequency: int) -> float:
        """BM25's IDF. Like Tantivy's own, it counts deleted questions until they are merged away."""
        everyone = self.frequency("flag", EVERY)
        return math.log(1 + (max(everyone - frequency, 0) + 0.5) / (frequency + 0.5))

    def _read(self, text: str, learn: bool) -> str:
        words = read(text)
        if learn:
            self.spelling.learn([word for word, _ in words])
        return " ".join([term for _, terms in words for term in terms])


def phrase_query(field: str, phrase: Terms, slop: int = 0) -> Query:
    if len(phrase) == 1:
        return Query.term_query(SCHEMA, field, phrase[0], "freq")
    return Query.phrase_query(SCHEMA, field, list(phrase), slop)


def required_query(wanted: Filter, phrases: Iterable[Terms] = ()) -> Query:
    clauses = [(Occur.Must, _labelled("flag", [EVERY]))]
    if barred := wanted.visibility.barred:
        clauses.append((Occur.MustNot, _labelled("label", barred)))
    clauses += [(Occur.Must, _labelled("label", labels)) for labels in wanted.visibility.needed]
    if wanted.topics:
        clauses.append((Occur.Must, _labelled("topic", wanted.topics)))
    if wanted.answered is not None:
        clauses.append((Occur.Must if wanted.answered else Occur.MustNot, _labelled("flag", [ANSWERED])))
    for phrase in phrases:
        clauses.append((Occur.Must, any_of([phrase_query(field, phrase) for field in (QUESTION, ANSWERS)])))
    return Query.boolean_query(clauses)


def any_of(queries: Iterable[Query], at_least: int | None = None) -> Query:
    """Their scores add up."""
    return Query.boolean_query([(Occur.Should, query) for query in queries], at_least)


def _labelled(field: str, labels: Iterable[str]) -> Query:
    return any_of(Query.term_query(SCHEMA, field, label, "basic") for label in labels)
