"""The ranker's process."""

import gc
import logging
import time
from collections.abc import Sequence
from datetime import datetime
from multiprocessing.connection import Connection
from threading import Thread
from typing import TYPE_CHECKING, Any, NamedTuple

import psycopg
from sqlalchemy.exc import DBAPIError

from ...gnn.devices import release_memory, using_threads
from ...store.errors import SiteError
from ...store.failures import Warnings, is_outage
from ...store.releases import live_release_id
from ...store.settings import Settings
from ...store.site import Site
from ..errors import Refused, Unavailable
from .pages import FeedQuery
from .processes import answer, switch_threads_quickly

if TYPE_CHECKING:
    from .ranker import FeedRanker

log = logging.getLogger(__name__)

RETRY_SECONDS = 60  # before a release that could not be loaded is tried again


class RankerReply(NamedTuple):
    """`release` is None while no model is loaded. `is_current` says that the ranker had caught up."""

    release: int | None
    value: Any = None
    error: Exception | None = None
    is_current: bool = False
    as_of: datetime | None = None


def work(settings: Settings, feeds: Connection, calls: Connection) -> None:
    """Answers each pipe in a thread of its own, until the other end is gone."""
    switch_threads_quickly()
    worker = RankerWorker(Site(settings))
    with using_threads(1):  # a request's tensors are too small to share out
        Thread(target=answer, args=(calls, worker.handle_call), daemon=True).start()
        answer(feeds, worker.handle_feeds)


class RankerWorker:
    def __init__(self, site: Site) -> None:
        self._site, self._warnings = site, Warnings(log)
        self._ranker: FeedRanker | None = None
        self._failed_release, self._retry_at = None, 0.0

    def handle_feeds(self, queries: Sequence[FeedQuery], fresh: bool) -> RankerReply:
        """Catches up, and ranks. Without a model, it loads one instead."""
        from ..follower import Outdated

        if (ranker := self._ranker) is None:
            return self._load()
        try:
            is_current = ranker.catch_up([query.doctor_id for query in queries], fresh)
        except (psycopg.Error, DBAPIError, SiteError) as error:
            self._warn("Cannot catch up", error)
            is_current = False
        except Exception as error:  # the state may be half changed
            log.info("Loading afresh, since %s", error, exc_info=not isinstance(error, Outdated))
            self._ranker = None
            gc.unfreeze()
            return RankerReply(None)
        reply = self._call(ranker, "feeds", queries)
        return reply._replace(is_current=is_current, as_of=ranker.follower.mark.at)

    def handle_call(self, method: str, *arguments: Any) -> RankerReply:
        """Calls `related` or `experts`."""
        ranker = self._ranker
        return self._call(ranker, method, *arguments) if ranker else RankerReply(None)

    def _call(self, ranker: "FeedRanker", method: str, *arguments: Any) -> RankerReply:
        try:
            return RankerReply(ranker.follower.release, getattr(ranker, method)(*arguments))
        except Refused as error:
            return RankerReply(ranker.follower.release, error=error)
        except Exception as error:
            return RankerReply(ranker.follower.release, error=self._warn("Cannot rank", error))

    def _load(self) -> RankerReply:
        from .ranker import FeedRanker

        release = None
        try:
            release = live_release_id(self._site)
            if release == self._failed_release and time.monotonic() < self._retry_at:
                return RankerReply(
                    None, error=Unavailable("the model is not loaded; the server's log says why")
                )
            self._site.close()  # a local server may have come back on another port
            release_memory()
            self._ranker = FeedRanker(self._site)
        except Exception as error:
            self._failed_release = release
            self._retry_at = time.monotonic() + (0 if is_outage(error) else RETRY_SECONDS)
            return RankerReply(None, error=self._warn("Cannot rank", error))
        release_memory()
        gc.freeze()  # or each full collection would walk the whole state, and hold up a request
        self._warnings.forget()
        log.info("Ranking with release %d", self._ranker.follower.release)
        return RankerReply(self._ranker.follower.release)

    def _warn(self, what: str, error: Exception) -> Unavailable:
        self._warnings.warn(what, error)
        return Unavailable("the model cannot rank; the server's log says why")
