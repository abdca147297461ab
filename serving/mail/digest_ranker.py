"""A follower that ranks for the days ahead: answered questions first, and none that was sent before."""

import time
from collections.abc import Sequence
from datetime import datetime
from threading import Lock
from typing import Any

import numpy as np

from ...gnn.ranking.lists import ListEntry, Page
from ...store.site import Site
from ...store.snapshots import read_from_tables
from .. import answer_times
from ..follower import Follower
from ..impressions import passed_over
from ..own_words import read_own_words
from .digest_store import DigestEntry, SentAt

# What the model computes in bulk is renewed after a change. On a larger site that is slow, and so rare.
SMALL_SITE, RENEWAL_SECONDS = 10_000, 3600


class DigestRanker:
    """Several threads may `rank` at once, so that one waits for Postgres while another computes."""

    def __init__(self, site: Site) -> None:
        self._site, self._ranking = site, Lock()
        # The model asks for these of the batch that it ranks. They are read before, outside the lock.
        self._passes: Sequence[Any] = ()
        self._own_words: Sequence[Any] = ()
        options = {"visit": False, "passes": lambda _: self._passes, "own_words": self._own_words_of}
        self.follower = Follower(site, *read_from_tables(site), columns=[answer_times.CHANGED], **options)
        self._recommender = self.follower.recommender
        with site.engine.connect() as connection:
            self.answer_times = answer_times.AnswerTimes(self._recommender.state.questions, connection)
        self._renewed_at, self._is_stale = time.monotonic(), False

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

    def rank(
        self, doctor_ids: Sequence[str], k: int, answered: bool | None, since: datetime | None, sent: SentAt
    ) -> dict[str, list[DigestEntry]]:
        with self._site.engine.connect() as connection:
            passes = passed_over(connection, self._recommender.now, doctor_ids)
        own_words = read_own_words(self._site, self._recommender.newcomers_among(doctor_ids))
        found = {id: list[ListEntry]() for id in doctor_ids}
        with self._ranking:
            self._passes, self._own_words = [*passes, *self._barred(sent)], own_words
            for among in self._tiers(answered, since):
                short = [id for id in doctor_ids if len(found[id]) < k]
                pages = [Page(k - len(found[id]), among=among) for id in short]
                for id, entries in zip(short, self._recommender.pages("view", short, pages), strict=True):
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

    def _barred(self, sent: SentAt) -> list[Any]:
        """What was sent and has no newer answer. A list never holds what was passed over endlessly often."""
        now, answered_at = time.time(), self.answer_times.of
        repeats = (pair for pair, at in sent.items() if not at < answered_at(pair[1]) <= now)
        return [(doctor, "view", question, np.inf) for doctor, question in repeats]

    def _own_words_of(self, doctor_ids: Sequence[str]) -> list[Any]:
        wanted = set(doctor_ids)
        return [row for row in self._own_words if row[0] in wanted]

    def _entry(self, entry: ListEntry) -> DigestEntry:
        is_answered = not np.isnan(self.answer_times.of(entry.id))
        return DigestEntry(entry.id, entry.score, entry.reason, entry.reason_id, is_answered)
