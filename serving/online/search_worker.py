"""The searcher's process. One thread finds questions, and another experts, which can take seconds."""

import logging
import time
from datetime import datetime
from multiprocessing.connection import Connection
from threading import Thread
from typing import TYPE_CHECKING, Any, NamedTuple

from ...store.encoders import encoder_lack, encoder_name, encoder_of, fetch_encoder
from ...store.failures import Warnings
from ...store.settings import Settings
from ...store.site import Site
from ..errors import NotFound, Unavailable
from ..knowledge.results import UnknownQuestion
from .processes import answer, switch_threads_quickly

if TYPE_CHECKING:
    from ..knowledge.finder import ExpertFinder
    from ..search.searcher import Searcher

log = logging.getLogger(__name__)

FETCH_SECONDS = 3600  # between attempts to fetch the encoder
REPORT_SECONDS = 30  # between lines on how far the encoding has got
ENCODING_SECONDS = 0.02  # at a time, since a search may be waiting


class SearchReply(NamedTuple):
    """`stale_since` is None if the searcher had caught up. `has_work` says that texts wait to be encoded."""

    value: Any = None
    stale_since: datetime | None = None
    has_work: bool = False
    error: Exception | None = None


def work(settings: Settings, searches: Connection, experts: Connection) -> None:
    switch_threads_quickly()
    Thread(target=_keep_fetching, args=[settings], daemon=True).start()
    Thread(target=answer, args=(experts, KnowledgeWorker(Site(settings)).handle), daemon=True).start()
    answer(searches, SearchWorker(Site(settings)).handle)


def _keep_fetching(settings: Settings) -> None:
    while encoder_lack(settings):
        fetch_encoder(settings)
        time.sleep(FETCH_SECONDS)


class SearchWorker:
    def __init__(self, site: Site) -> None:
        self._site, self._warn, self._reported_at = site, Warnings(log).warn, time.monotonic()
        self._searcher: Searcher | None = None
        self._encoder_name: str | None = None

    def handle(self, method: str | None = None, *arguments: Any) -> SearchReply:
        """Catches up, encodes what is newest, and calls a method of `SearchEngine` if one is named."""
        try:
            searcher = self._loaded()
            stale_since = None if self._catch_up(searcher) else searcher.as_of
            waiting = searcher.engine.encode_some(ENCODING_SECONDS)
            self._report(waiting)
            value = method and getattr(searcher.engine, method)(*arguments)
            return SearchReply(value, stale_since, waiting > 0)
        except Exception as error:
            self._warn("Cannot search", error)
            return SearchReply(error=Unavailable("search is not available; the server's log says why"))

    def _loaded(self) -> "Searcher":
        """Anew, once the encoder's files have come."""
        from ..search.searcher import Searcher

        name = encoder_name(self._site.settings)
        if self._searcher is None or (name and not self._encoder_name):
            self._site.close()  # a local server may have come back on another port
            self._searcher, self._encoder_name = Searcher(self._site, encoder_of(self._site.settings)), name
            log.info("Searching by words%s", f", and by meaning with {name}" if name else " alone")
        return self._searcher

    def _catch_up(self, searcher: "Searcher") -> bool:
        try:
            return searcher.catch_up()
        except Exception as error:  # its mark has not moved, so the next attempt reads the same again
            self._warn("Search cannot catch up", error)
            return False

    def _report(self, waiting: int) -> None:
        if waiting and time.monotonic() > self._reported_at + REPORT_SECONDS:
            log.info("Encoding: %s questions to go, which are found by words meanwhile", f"{waiting:,}")
            self._reported_at = time.monotonic()


class KnowledgeWorker:
    def __init__(self, site: Site) -> None:
        self._site, self._warnings = site, Warnings(log)
        self._finder: ExpertFinder | None = None
        self._encoder_name: str | None = None

    def handle(self, method: str | None = None, *arguments: Any) -> SearchReply:
        """Catches up, and calls a method of `ExpertFinder` if one is named."""
        try:
            finder = self._loaded()
            finder.library.catch_up()
            self._warnings.forget()
            return SearchReply(method and getattr(finder, method)(*arguments))
        except UnknownQuestion:
            return SearchReply(error=NotFound("id", "there is no such question"))
        except Exception as error:
            self._warnings.warn("Cannot find experts", error)
            self._site.close()  # a local server may come back on another port
            return SearchReply(error=Unavailable("experts cannot be found; the server's log says why"))

    def _loaded(self) -> "ExpertFinder":
        """Anew, once the encoder's files have come."""
        from ..knowledge.finder import ExpertFinder
        from ..knowledge.library import Library

        name = encoder_name(self._site.settings)
        if self._finder is None or (name and not self._encoder_name):
            self._finder, self._encoder_name = ExpertFinder(Library(self._site)), name
        return self._finder
