"""Works by their terms, in a Tantivy index. One in a folder is shared by a site's processes."""

import math
import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock
from tantivy import Document, Index, Query, Schema, SchemaBuilder

from .works import Work, WorkId

WRITER_BYTES = 100_000_000
COMMIT_EVERY = 50_000  # works, so that readers see a long first indexing grow, and a kill loses little
K1 = 1.2  # Tantivy's BM25 gives a term at most 1 + K1 times its IDF


def _schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_integer_field("digest", indexed=True, fast=True)
    builder.add_text_field("key", stored=True, tokenizer_name="raw", index_option="basic")
    builder.add_bytes_field("part", stored=True)
    builder.add_boolean_field("is_work", indexed=True)
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    return builder.build()


SCHEMA = _schema()


class WorkReader:
    """The index as it was last committed."""

    def __init__(self, index: Index) -> None:
        index.reload()
        self._searcher = index.searcher()
        self.size = self._searcher.doc_freq("is_work", True)  # like each frequency, with the deleted

    def frequency(self, term: str) -> int:
        return self._searcher.doc_freq("terms", term)

    def term_query(self, term: str, weight: float) -> Query:
        """It scores up to `weight`. This index's own IDF is taken out, so that several can be compared."""
        frequency = self.frequency(term)
        idf = math.log(1 + (self.size - frequency + 0.5) / (frequency + 0.5))
        return Query.boost_query(Query.term_query(SCHEMA, "terms", term, "freq"), weight / idf / (1 + K1))

    def best(
        self, query: Query, limit: int, at_least: int, keys: Sequence[str] | None = None
    ) -> dict[WorkId, float]:
        """In order, of all works or those with some `keys`.

        If there are no more than `at_least`, it gives them all, for their meaning to judge.
        """
        if (self._searcher.num_docs if keys is None else len(keys)) <= at_least:
            query = query.or_should_match(Query.const_score_query(Query.all_query(), 0))
        if keys is not None:
            query = query.and_must_match(
                Query.const_score_query(Query.term_set_query(SCHEMA, "key", keys), 0)
            )
        hits = self._searcher.search(query, limit, count=False).hits
        stored = ((self._searcher.doc(address), score) for score, address in hits)
        return {(work["key"][0], work["part"][0].decode()): score for work, score in stored}

    def digests(self, keys: Sequence[str] | None) -> set[int]:
        """Of the works with these keys, or of all."""
        query = Query.all_query() if keys is None else Query.term_set_query(SCHEMA, "key", keys)
        count = self._searcher.search(query, 1).count  # pyright: ignore[reportAttributeAccessIssue]
        hits = self._searcher.search(query, count, count=False).hits if count else []
        digests = self._searcher.fast_field_values("digest", [address for _, address in hits])
        return {int(digest or 0) for digest in digests}


class WorkIndex:
    """In memory, unless it has a `folder`. One that is damaged or was deleted counts as empty."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self._in_memory = folder, _manual(Index(SCHEMA))

    @property
    def exists(self) -> bool:
        return not self.folder or self._opened() is not self._in_memory

    def reader(self) -> WorkReader:
        return WorkReader(self._opened())

    def turn(self) -> AbstractContextManager[object]:
        """Whoever writes holds this from before they compare, or two would add the same work."""
        return FileLock(self.folder.with_suffix(".lock")) if self.folder else nullcontext()

    def create(self) -> None:
        if self.folder and not self.exists:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
            Index(SCHEMA, str(self.folder))

    def write(self, works: Iterable[Work], gone: Iterable[int]) -> None:
        """`gone` has digests, and is read after `works`."""
        writer = self._opened().writer(WRITER_BYTES, 1)
        try:
            for count, work in enumerate(works, 1):
                fields = {"key": work.key, "part": work.part.encode(), "digest": work.digest, "is_work": True}
                writer.add_document(Document.from_dict(fields | {"terms": " ".join(work.terms)}, SCHEMA))
                if count % COMMIT_EVERY == 0:
                    writer.commit()
            for digest in gone:
                writer.delete_documents_by_query(Query.term_query(SCHEMA, "digest", digest))
            writer.commit()
        finally:
            writer.wait_merging_threads()  # which also gives up Tantivy's own lock

    def _opened(self) -> Index:
        """Anew each time, which takes a millisecond, since another process may have replaced it."""
        with suppress(ValueError):
            if self.folder:
                return _manual(Index.open(str(self.folder)))
        return self._in_memory


def _manual(index: Index) -> Index:
    index.config_reader("manual")
    return index
