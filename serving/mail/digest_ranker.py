"""A follower that ranks for the days ahead: answered questions first, and none that was sent before."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime
from threading import Lock

import numpy as np

from ...gnn.data.rules import ANYONE
from ...gnn.ranking.lists import ListEntry, Page
from ...store.site import Site
from ...store.snapshots import read_from_tables
from .. import answer_times
from ..follower import Follower
from .digest_store import DigestEntry, SentAt

# What the model computes in bulk is renewed after a change. On a larger site that is slow, and so rare.
SMALL_SITE, RENEWAL_SECONDS = 10_000, 3600


class DigestRanker:
    """Between one `catch_up` and the next, several threads may `rank`."""

    def __init__(self, site: Site) -> None:
        self.follower = Follower(site, *read_from_tables(site), columns=[answer_times.CHANGED], visit=False)
        self._recommender = self.follower.recommender
        with site.engine.connect() as connection:
            self.answer_times = answer_times.AnswerTimes(self._recommender.state.questions, connection)
        self._renewed_at, self._is_stale = time.monotonic(), False
        self._turn = nullcontext() if self._recommender.is_thread_safe else Lock()

    def catch_up(self) -> None:
        """Raises `Outdated`."""
        polled, state = self.follower.poll(), self._recommender.state
        self.follower.take(polled)
        self.answer_times.take(polled.columns[0] or ())
        self._is_stale |= bool(polled.keys.size)
        is_small = state.doctors.count + state.questions.count <= SMALL_SITE
        if self._is_stale and (is_small or time.monotonic() > self._renewed_at + RENEWAL_SECONDS):
            self._recommender.renew()
            self._renewed_at, self._is_stale = time.monotonic(), False
        # Much is brought up to date when it is first needed, which no two threads may do.
        self._recommender.prepare_interests()
        self._recommender.pages("view", [ANYONE], [Page(1)])

    def rank(
        self, doctor_ids: Sequence[str], k: int, answered: bool | None, since: datetime | None, sent: SentAt
    ) -> dict[str, list[DigestEntry]]:
        found, repeats = {id: list[ListEntry]() for id in doctor_ids}, self._repeats(sent)
        for among in self._tiers(answered, since):
            short = [id for id in doctor_ids if len(found[id]) < k]
            pages = [Page(k - len(found[id]), among=among, without=repeats[id]) for id in short]
            with self._turn:
                lists = self._recommender.pages("view", short, pages)
            for id, entries in zip(short, lists, strict=True):
                found[id] += entries
        return {id: list(map(self._entry, entries)) for id, entries in found.items()}

    def _tiers(self, answered: bool | None, since: datetime | None) -> list[np.ndarray]:
        """The questions to choose from, and those that fill a digest which is then still short."""
        wanted = self.answer_times.matching(answered, since)
        if answered is not None:
            return [wanted]
        is_preferred = self.answer_times.matching(True, None)
        for pins in self._recommender.state.placements.pinned.values():
            is_preferred[pins] = True
        return [wanted & is_preferred, wanted & ~is_preferred]

    def _repeats(self, sent: SentAt) -> defaultdict[str, list[int]]:
        """The questions that each doctor was sent, and that have no newer answer."""
        repeats, indexes, now = defaultdict(list), self._recommender.state.questions.index, time.time()
        for (doctor, question), sent_at in sent.items():
            if question in indexes and not sent_at < self.answer_times.of(question) <= now:
                repeats[doctor].append(indexes[question])
        return repeats

    def _entry(self, entry: ListEntry) -> DigestEntry:
        is_answered = not np.isnan(self.answer_times.of(entry.id))
        return DigestEntry(entry.id, entry.score, entry.reason, entry.reason_id, is_answered)
