"""A site's works: an index of each kind, their vectors, and its shorthand.

Only papers, which are public and may be a million, are indexed on disk. The others are read at each start.
"""

import logging
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

import numpy as np

from ...store.encoders import encoder_of
from ...store.failures import Warnings
from ...store.site import Site
from ...text.knowledge.index import WorkReader
from ...text.knowledge.works import Work, WorkId
from ...text.search.query import Concept, QueryReader
from ...text.search.spelling import Spelling
from ...text.shorthand import Shorthand
from .indexer import Indexer
from .reading import read_rows
from .sources import ABOUTS, ANSWERS, PAPERS, Source

log = logging.getLogger(__name__)

PAPERS_FOLDER = "cache/papers"  # in the home
INDEX_NAME = "terms-1"  # a change to the schema or to a work's terms needs a new number
PATIENCE_SECONDS = 10  # with a run of indexing papers; after that, searches go by what it has got so far
SYNONYMS = "SELECT term, means FROM mednet.synonyms ORDER BY 1, 2"


class Library:
    def __init__(self, site: Site) -> None:
        self.site, self.encoder = site, encoder_of(site.settings)
        # A refresh drops the vectors of texts that are gone. Papers' need not go, and are too many to check.
        self._paper_encoder = self.encoder and encoder_of(site.settings, PAPERS_FOLDER)
        self._papers = paper_indexer(site)
        self._others = [Indexer(site, ANSWERS), Indexer(site, ABOUTS)]
        self._shorthand, self._synonyms = Shorthand(), list[tuple[str, str]]()
        self._reader = QueryReader(self._shorthand, Spelling())
        self._indexing: Thread | None = None
        self._patient_until, self._warnings = 0.0, Warnings(log)

    def catch_up(self, is_patient: bool = False) -> None:
        """Takes in all that is committed. Unless it `is_patient`, many new papers are indexed aside."""
        if is_patient:
            self._papers.catch_up(progress=self.site.progress)
        elif not (self._indexing and self._indexing.is_alive()):
            self._indexing = Thread(target=self._index_papers, daemon=True)
            self._indexing.start()
            self._patient_until = time.monotonic() + PATIENCE_SECONDS
        for indexer in self._others:
            indexer.catch_up()
        synonyms = [(term, means) for term, means in read_rows(self.site, SYNONYMS)]
        if synonyms != self._synonyms:
            self._shorthand.set_synonyms(synonyms)
            self._synonyms = synonyms
        if self._indexing:
            self._indexing.join(max(self._patient_until - time.monotonic(), 0))

    def readers(self) -> dict[Source, WorkReader]:
        return {each.source: each.index.reader() for each in (self._papers, *self._others)}

    def concepts(self, text: str) -> list[Concept]:
        return self._reader.concepts(text)

    def vectors(self, source: Source, works: Sequence[Work], most_new: int) -> dict[WorkId, np.ndarray]:
        """Those that any process has kept, and the first few of the others. An unreadable work has none."""
        encoder = self._paper_encoder if source is PAPERS else self.encoder
        assert encoder
        passages = {work.id: work.paper_passage if source is PAPERS else work.passage for work in works}
        known = encoder.kept(passages.values())
        if new := [text for text in passages.values() if text not in known][:most_new]:
            known |= zip(new, encoder.vectors(new), strict=True)
        return {id: known[text] for id, text in passages.items() if text in known and known[text].any()}

    def _index_papers(self) -> None:
        try:
            self._papers.catch_up()
            self._warnings.forget()
        except Exception as error:  # its mark has not moved, so the next attempt reads the same again
            self._warnings.warn("Cannot index papers", error)


def paper_indexer(site: Site) -> Indexer:
    return Indexer(site, PAPERS, _index_folder(site.home / PAPERS_FOLDER))


def _index_folder(papers: Path) -> Path | None:
    with suppress(OSError):
        papers.mkdir(parents=True, exist_ok=True)
    if os.access(papers, os.W_OK):
        return papers / INDEX_NAME
    log.warning("Cannot write to %s, so papers are indexed in memory, at each start.", papers)
    return None
