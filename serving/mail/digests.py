"""What to e-mail: the editors' pins, news of answers, and then the best questions for the days ahead."""

import gc
import math
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import func, select

from ...etl.pages import pages
from ...gnn.data.rules import PINNED
from ...gnn.devices import using_threads
from ...schema.tables import doctors
from ...store.errors import SiteError
from ...store.releases import require_live_release
from ...store.site import Site
from ..feeds import FeedRow
from .digest_store import DigestEntry, SentAt, StoredDigest, read_digests, read_sent, store_digests
from .digest_text import Digest, in_words
from .updates import Update, updates_of

if TYPE_CHECKING:
    from .digest_ranker import DigestRanker

NEWS_FOR = timedelta(days=30)  # so long an answer counts as new, unless a send says `since` when
BATCH, THREADS = 128, 3  # more than the cores, since each often waits for Postgres
PRINTED_AT_ONCE = 512


class Send(NamedTuple):
    """One without an `id` is a preview, and is not recorded."""

    id: str | None
    limit: int
    answered: bool | None = None
    since: datetime | None = None


class DigestMaker:
    """It loads the model only if a digest is not stored yet, and then keeps it."""

    def __init__(self, site: Site) -> None:
        self._site, self._threads = site, ThreadPoolExecutor(THREADS)
        self._ranker: DigestRanker | None = None

    def digests(self, send: Send, doctor_ids: Sequence[str]) -> list[Digest]:
        """One for each doctor, in their order. That of a doctor who is not known is empty."""
        made, waiting = dict[str, StoredDigest](), doctor_ids
        while waiting:  # a second time only if another call is making digests for the same doctors
            with self._site.engine.begin() as connection:
                stored, numbers = read_digests(connection, send.id, waiting)
            made |= stored
            if numbers:
                make = partial(self._make, self._caught_up(), send, numbers)
                with using_threads(1):
                    batches = [self._threads.submit(make, ids) for ids in pages(sorted(numbers), BATCH)]
                    wait(batches)  # also if one fails, or the next call would change the state under the rest
                for batch in batches:
                    made |= batch.result()
            waiting = [id for id in numbers if id not in made]
        with self._site.engine.connect() as connection:
            return in_words(connection, doctor_ids, made)

    def _caught_up(self) -> "DigestRanker":
        require_live_release(self._site)
        from ..follower import Outdated
        from .digest_ranker import DigestRanker

        while True:
            ranker = self._ranker or DigestRanker(self._site)
            self._ranker = None  # until it has caught up, since an error may leave it half changed
            with suppress(Outdated):
                ranker.catch_up()
                self._ranker = ranker
                return ranker
            del ranker
            gc.collect()  # or two would be in memory

    def _make(
        self, ranker: "DigestRanker", send: Send, numbers: Mapping[str, int], doctor_ids: Sequence[str]
    ) -> dict[str, StoredDigest]:
        with self._site.engine.begin() as connection:
            now = connection.execute(select(func.now())).scalar_one()
            sent = read_sent(connection, doctor_ids)
            since = send.since or now - NEWS_FOR
            among = [] if send.answered is False else ranker.answer_times.answered_after(since)
            news = _news(updates_of(connection, doctor_ids, since, among), sent)
        ranked = ranker.rank(doctor_ids, send.limit, send.answered, send.since, sent)
        digests = {
            id: StoredDigest(uuid.uuid4().hex, _arranged(news.get(id, []), ranked[id])[: send.limit])
            for id in doctor_ids
        }
        if send.id is None:
            return digests
        with self._site.engine.begin() as connection:
            stored = store_digests(connection, send.id, digests, numbers, now, ranker.follower.release)
        return {id: digests[id] for id in stored}


def digest_rows(site: Site, send: Send, doctor_ids: Sequence[str]) -> Iterator[FeedRow]:
    """Of these doctors, or else of all. They are made, and recorded, as the rows are taken."""
    require_live_release(site)
    with site.engine.connect() as connection:
        known = connection.scalars(select(doctors.c.id).order_by(doctors.c.id)).all()
    if unknown := set(doctor_ids).difference(known):
        raise SiteError(f"There is no doctor {min(unknown)!r}; check the id, or import it first.")
    maker, batches = DigestMaker(site), list(pages(list(dict.fromkeys(doctor_ids or known)), PRINTED_AT_ONCE))
    return (
        FeedRow(digest.doctor_id, item.id, item.rank, item.score, item.title, item.reason_text)
        for batch in site.progress(batches, "Ranking", len(batches))
        for digest in maker.digests(send, batch)
        for item in digest.items
    )


def _news(updates: list[Update], sent: SentAt) -> dict[str, list[DigestEntry]]:
    """Of what each asked or saved, and then of what they only read; the newest answer first."""
    news = defaultdict[str, list[DigestEntry]](list)
    for update in sorted(updates, key=lambda each: each.reason == "read"):
        if update.answered_at.timestamp() > sent.get((update.doctor_id, update.id), -math.inf):
            news[update.doctor_id].append(DigestEntry(update.id, None, update.reason, None, True))
    return news


def _arranged(news: list[DigestEntry], ranked: list[DigestEntry]) -> list[DigestEntry]:
    pins = [entry for entry in ranked if entry.reason == PINNED]
    entries = dict[str, DigestEntry]()
    for entry in (*pins, *news, *ranked):
        entries.setdefault(entry.id, entry)
    return list(entries.values())
