"""Keeps an index of one kind of works up with Postgres's change log."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple
from datetime import UTC, datetime
from pathlib import Path

from ...etl.pages import pages
from ...etl.sync.position import Position
from ...etl.sync.queue import ERASURE
from ...etl.sync.unseen import MOST_KEYS, Mark, Unseen, unseen_sql
from ...gnn.data.progress import Progress, silent
from ...store.site import Site
from ...text.knowledge.index import WorkIndex
from ...text.knowledge.works import Work
from .reading import PAGE, read_digests, read_keys, read_rows, read_works
from .sources import ABOUTS, Source

log = logging.getLogger(__name__)

POSITION_FILE = "position.json"  # in an index's folder: how far in the queue it has got
NOWHERE = Position("", 0)
WORKS_A_LINE = 100_000


class Indexer:
    """Works are compared by their digests, so taking in a change twice, or a reload, rewrites nothing."""

    def __init__(self, site: Site, source: Source, folder: Path | None = None) -> None:
        self._site, self.source, self.index = site, source, WorkIndex(folder)
        # An erasure takes the doctor's id out of the log. Only an `about` is known by one.
        self._statement = unseen_sql(subjects=(*source.subjects, ERASURE))
        self._subjects = {*source.subjects, ERASURE} if source is ABOUTS else set(source.subjects)
        self._mark = Mark(self._saved_position(), datetime.now(UTC))

    def catch_up(self, whole: bool = False, progress: Progress = silent) -> None:
        """With `whole`, every work is compared, whatever the log says."""
        mark, self._mark = self._mark, self._mark.after_outage()  # in case of one
        if not (rows := read_rows(self._site, self._statement, **mark.parameters)):
            return self._compare(None, progress)  # before its first sync, a site has no position
        unseen = Unseen.of_row(rows[0], mark)
        keys = None if whole or not self._is_complete() else self._changed_keys(unseen)
        if keys is None or keys:
            self._compare(keys, progress)
        if self.index.folder and (keys is None or unseen.mark.position != mark.position):
            (self.index.folder / POSITION_FILE).write_text(json.dumps(astuple(unseen.mark.position)))
        self._mark = unseen.mark

    def _changed_keys(self, unseen: Unseen) -> list[str] | None:
        """None if any work may have changed."""
        changes = unseen.changes
        if changes is None or changes.bulk & self._subjects or changes.size > MOST_KEYS:
            return None
        return sorted({key for subject in self._subjects for key in changes.of(subject)})

    def _compare(self, keys: Sequence[str] | None, progress: Progress) -> None:
        with self.index.turn():
            self.index.create()
            indexed = self.index.reader().digests(keys)
            gone, lacking = set(indexed), dict[str, None]()
            for page in pages(read_keys(self._site, self.source) if keys is None else keys, PAGE):
                digests = read_digests(self._site, self.source, page)
                gone.difference_update(digest for _, digest in digests)
                lacking |= {key: None for key, digest in digests if digest not in indexed}
            if lacking or gone:
                works = self._read(list(lacking), progress)
                self.index.write((work for work in works if work.digest not in indexed), gone)

    def _read(self, keys: Sequence[str], progress: Progress) -> Iterator[Work]:
        for done, page in enumerate(progress(batches := pages(keys, PAGE), "Indexing", len(batches)), 1):
            yield from read_works(self._site, self.source, page)
            if done * PAGE % WORKS_A_LINE == 0:  # a scheduler's log has no bars
                log.info("Indexing papers: %d%% done.", 100 * done / len(batches))

    def _is_complete(self) -> bool:
        """Not one that was deleted or damaged, or whose first indexing was cut off."""
        folder = self.index.folder
        return not folder or (self.index.exists and (folder / POSITION_FILE).exists())

    def _saved_position(self) -> Position:
        with suppress(OSError, ValueError, TypeError):
            if self.index.folder:
                return Position(*json.loads((self.index.folder / POSITION_FILE).read_text()))
        return NOWHERE
