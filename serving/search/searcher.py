"""A search engine that follows Postgres's change log. It needs no model, release or graph."""

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import datetime

from sqlalchemy import select

from ...etl.sync.position import read_position
from ...etl.sync.unseen import MOST_KEYS, Unseen, json_rows, present_mark, unseen_sql
from ...schema.tables import synonyms
from ...store.site import Site
from ...text.encoder import Encoder
from ...text.search.engine import SearchEngine
from ..change_reader import ChangeReader
from .labels import FOR_ANYONE
from .threads import HAS_ANSWER, question_ids, read_threads

POLL_SECONDS = 0.5  # after which a search goes on with what it has
SUBJECTS = ("question", "answer", "activity", "publication", "synonym", "erasure")
ACTED_ON = "(SELECT DISTINCT other AS id FROM changed WHERE subject = 'activity') AS q"
CITING = """ARRAY(SELECT question_id FROM mednet.citations
    WHERE publication_id = ANY (ARRAY(SELECT key FROM changed WHERE subject = 'publication')))"""
STATEMENT = unseen_sql([json_rows(f"q.id, {HAS_ANSWER}", ACTED_ON), CITING], subjects=SUBJECTS)


class Searcher:
    def __init__(self, site: Site, encoder: Encoder | None) -> None:
        self._site, self.engine = site, SearchEngine(encoder, FOR_ANYONE)
        with site.engine.begin() as connection:  # first, so that what is read next is at least as new
            self._reader = ChangeReader(site, STATEMENT, present_mark(connection, read_position(connection)))
        self._postgres = ThreadPoolExecutor(1)  # so that a poll that hangs holds up no search
        self._poll: Future[Unseen] | None = None
        self._lock_ms = 0
        self._read_synonyms()
        self._read_threads(None)
        self._lock_ms = int(1000 * POLL_SECONDS)  # from now on, old data is better than none

    @property
    def as_of(self) -> datetime:
        return self._reader.mark.at

    def catch_up(self) -> bool:
        """Takes in all that is committed. False if Postgres is slow. Raises its errors."""
        if self._poll and not self._take_poll(0):
            return False
        self._poll = self._postgres.submit(self._reader.read)
        return self._take_poll(POLL_SECONDS)

    def _take_poll(self, seconds: float) -> bool:
        if not (poll := self._poll) or not wait([poll], seconds).done:
            return False
        self._poll = None
        self._take(poll.result())
        return True

    def _take(self, unseen: Unseen) -> None:
        keys, (acted_on, citing) = unseen.changes, unseen.columns
        if keys is None or keys.bulk or keys.size > MOST_KEYS:
            self._read_synonyms()
            self._read_threads(None)
        else:
            if keys.of("synonym"):
                self._read_synonyms()
            turned = [id for id, is_answered in acted_on or () if is_answered != self.engine.is_answered(id)]
            if changed := {*keys.of("question"), *keys.of("answer"), *turned, *citing}:
                self._read_threads(changed)
        self._reader.mark = unseen.mark

    def _read_threads(self, ids: Collection[str] | None) -> None:
        """Of these questions, or of all that there are and were."""
        wanted = question_ids(self._site.engine) if ids is None else sorted(ids)
        threads = self._site.progress(
            read_threads(self._site.engine, wanted, self._lock_ms), "Indexing", len(wanted)
        )
        self.engine.replace(self.engine.ids() if ids is None else ids, threads)

    def _read_synonyms(self) -> None:
        with self._site.engine.connect() as connection:
            rows = connection.execute(select(synonyms).order_by(*synonyms.c))
            self.engine.shorthand.set_synonyms((term, means) for term, means in rows)
