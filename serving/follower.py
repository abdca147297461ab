"""The live model and the graph's state in memory, kept up with the queue. It publishes nothing."""

import time
from dataclasses import dataclass, field

from sqlalchemy import text

from ..etl.export import read_change
from ..etl.sync.position import read_position, synced_at
from ..etl.sync.queue import ERASURE, changes_since, reflected
from ..gnn.data.live import Outgrown
from ..gnn.devices import release_memory
from ..store.releases import live_release_id, require_live_release
from ..store.site import Site
from ..store.snapshots import catch_up
from .binding import anonymous_authors, live_recommender_of

LONGEST_LIFE_SECONDS = 25 * 3600  # of the slow state; a little over a day, so a nightly release comes first

GONE = text("""
    SELECT id FROM unnest(CAST(:ids AS text[])) AS known (id)
    WHERE NOT EXISTS (SELECT FROM mednet.doctors WHERE doctors.id = known.id)""")


class Outdated(Exception):
    """A follower cannot go on from where it is, and says why. Drop it, and then make another."""


@dataclass(frozen=True)
class News:
    """Who and what has changed after a position of the queue. The fields are those of `CaughtUp`."""

    after: int
    doctor_ids: set[str] = field(default_factory=set)
    question_ids: set[str] = field(default_factory=set)
    ranking_moved: bool = False


class Follower:
    """Any number can follow one site. `recommender` ranks the graph as the sync of `as_of` left it.

    `unreflected` is what the published lists did not reflect when it was made.
    """

    def __init__(self, site: Site) -> None:
        self.site, self._born = site, time.monotonic()
        release_memory()
        self._load()
        release_memory()

    def take_in(self) -> News:
        """What has been synced since the last call. If a server is lost meanwhile, it can be called again."""
        self.check()
        site, news = self.site, News(self.position.number)
        with site.locks.holding("graph"), site.engine.connect() as connection:
            position, as_of = read_position(connection), synced_at(connection)
            if position == self.position:
                self.as_of = as_of
                return news
            queued = changes_since(connection, self.position)
            if queued is None:
                raise Outdated("the queue no longer leads on from its state")
            if queued.bulk - {ERASURE}:
                raise Outdated("a table has changed in bulk")
            gone = set(connection.scalars(GONE, {"ids": list(self._doctor_ids)}) if queued.bulk else ())
            doctor_ids = {*queued.of("doctor"), *gone}
            change = read_change(site.graph, queued.keys | ({"doctor": list(doctor_ids)} if gone else {}))
        barred = anonymous_authors(site) if queued.of("question") else None
        try:
            self.recommender.take(change, barred)
        except Outgrown as error:
            raise Outdated("the site has outgrown its state") from error
        self.position, self.as_of = position, as_of
        self._doctor_ids |= doctor_ids
        self._doctor_ids -= gone
        return News(news.after, queued.actors, set(queued.of("question")), queued.moves_ranking or bool(gone))

    def check(self) -> None:
        if (live := live_release_id(self.site)) != self.release:
            raise Outdated(f"release {live} is live")
        if self.is_old:
            raise Outdated("its state is a day old")

    @property
    def is_old(self) -> bool:
        return time.monotonic() - self._born > LONGEST_LIFE_SECONDS

    def _load(self) -> None:
        site, release = self.site, require_live_release(self.site)
        with site.locks.holding("graph"):
            fresh = catch_up(site)
            with site.engine.connect() as connection:
                after = reflected(connection)
        self.release, self.position, self.as_of = release.id, fresh.position, fresh.as_of
        self.unreflected = News(after, fresh.doctor_ids, fresh.question_ids, fresh.ranking_moved)
        self.recommender = live_recommender_of(site, release, fresh.snapshot)
        self._doctor_ids = set(fresh.snapshot.doctors.index)  # with the deactivated, whom an erasure may name
