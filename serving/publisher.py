"""Keeps the stored lists and routes fresh from a follower, in rounds so short that nobody waits long."""

import time
from dataclasses import replace
from typing import NamedTuple

from ..etl.publish.site_list import has_site_list
from ..etl.sync.position import Position
from ..gnn.devices import release_memory
from ..schema.tables import LINEUP_SQL
from ..store.site import Site
from ..store.snapshots import prune, settle
from ..store.sync import sync_site
from .backlog import Backlog, Chore
from .follower import Follower, News
from .writing import Writer

SLICE = 150  # doctors who are rescored at a time
READERS = 1000  # of each new or changed question
MOST_READERS = 10_000  # of many questions that come at once
# The seconds that pass between one time and the next, at least.
SPACING = {"site list": 3, "routes": 3, "top-up": 60, "sweep": 60, "prune": 60}

# max() reads the index, where EXISTS would scan whatever vacuum has not yet cleared.
PULSE = f"""
    SELECT (SELECT max(id) FROM mednet.changes) IS NOT NULL, lineage::text, position, {LINEUP_SQL}
    FROM mednet.sync_state"""


class Pulse(NamedTuple):
    has_changes: bool
    lineage: str
    position: int
    release: int
    challenger_folder: str | None


class Publisher:
    """`reflected` moves only past what is written, so whoever comes after a kill finds the rest owed."""

    def __init__(self, site: Site) -> None:
        self.site, self.follower, self.backlog = site, Follower(site), Backlog()
        owed, self.follower.unreflected = (
            self.follower.unreflected,
            News(0),
        )  # it names doctors, who may be erased
        everyone = self.follower.recommender.doctor_ids()
        in_order = [id for id in everyone if id in owed.doctor_ids]
        self.backlog.add_doctors(in_order, owed.after)
        self.backlog.add(owed)
        if not has_site_list(site.graph, self.follower.release):
            self.backlog.chores.setdefault("site list", owed.after)
        self._reflected = owed.after
        # What the oldest lists had seen that were written and not settled; at first, by one that was killed.
        is_doubtful = len(in_order) < len(everyone)
        self._unsettled = replace(self.follower.position, number=owed.after) if is_doubtful else None
        self._may_be_stale, self._may_lack_routes = owed.ranking_moved, True
        self._next = dict.fromkeys([*SPACING, "take in"], 0.0)  # when each may next be done
        self._allowance, self._allowed_at = 0.0, time.monotonic()

    def round(self) -> bool:
        """Whether more is waiting to be written right away. Raises `Outdated`."""
        follower, backlog, pulse = self.follower, self.backlog, self._pulse()
        if (pulse.release, pulse.challenger_folder) != follower.lineup or follower.is_old:
            follower.check()
        if sweeps := self._is_time("sweep"):  # the clock ends routes and placements, and logs nothing
            self._did("sweep")
        if pulse.has_changes or sweeps:
            sync_site(self.site, sweep=sweeps)
            pulse = self._pulse()
        has_news = Position(pulse.lineage, pulse.position) != follower.position
        takes_in = has_news and self._is_time("take in")
        acting = self._take_in() if takes_in else []
        visitors, chores = self._visitors(), self._chores()
        if backlog.doctors or backlog.questions or visitors or chores:
            with self.site.locks.holding("live"):
                follower.check()  # a rollback may have held the lock
                self._unsettled = self._unsettled or follower.position
                self._write(acting, visitors, chores)
                self._settle()
        elif backlog.paid_through(follower.position.number) > self._reflected:
            self._settle()
        if takes_in:
            self._next["take in"] = time.monotonic() + follower.recommender.rest_seconds
        if self._is_time("prune"):
            prune(self.site)
            release_memory()
            self._did("prune")
        return bool(backlog.doctors or backlog.questions)

    def _pulse(self) -> Pulse:
        with self.site.locks.session() as connection:
            return Pulse(*connection.execute(PULSE).fetchall()[0])

    def _take_in(self) -> list[str]:
        """Gives the doctors who go first. The rest of a burst waits its turn."""
        news = self.follower.take_in()
        self.backlog.add(news)
        self._may_be_stale |= news.ranking_moved
        self._may_lack_routes |= bool(news.doctor_ids or news.question_ids)
        return list(news.doctor_ids)[:SLICE]

    def _visitors(self) -> list[str]:
        """As many as the budget has room for, once that is a second's worth."""
        now, rate = time.monotonic(), self.site.settings.follow_budget / 60
        self._allowance = min(self._allowance + rate * (now - self._allowed_at), SLICE)
        self._allowed_at, count = now, int(self._allowance)
        is_busy = len(self.backlog.doctors) > SLICE or self.backlog.questions
        if is_busy or not self._may_be_stale or count < min(max(rate, 1), SLICE):
            return []
        visitors = self.follower.recommender.visitors(count)
        self._allowance -= len(visitors)
        self._may_be_stale = bool(visitors)
        return visitors

    def _chores(self) -> set[Chore]:
        chores = set[Chore](filter(self._is_time, self.backlog.chores))
        if self._may_lack_routes and self._is_time("top-up"):
            chores.add("routes")
        return chores

    def _write(self, acting: list[str], visitors: list[str], chores: set[Chore]) -> None:
        follower, backlog = self.follower, self.backlog
        writer = Writer(self.site, follower.recommender, follower.release, follower.as_of)
        self._rescore(writer, acting)
        if "site list" in chores:
            writer.site_list()
            self._did("site list")
        if "routes" in chores:
            writer.routes()
            self._may_lack_routes = False
            self._did("routes", "top-up")
        elif backlog.questions:  # each takes a while, so a round does one or the other
            ids, after = backlog.questions[0]
            backlog.add_doctors(
                follower.recommender.readers(ids, min(READERS * len(ids), MOST_READERS)), after
            )
            writer.related(ids)
            backlog.questions.popleft()
        for chore in chores:
            backlog.chores.pop(chore, None)
        self._rescore(writer, list(dict.fromkeys([*backlog.next_doctors(SLICE), *visitors])))

    def _rescore(self, writer: Writer, doctor_ids: list[str]) -> None:
        if doctor_ids:
            writer.lists(doctor_ids)
            self.backlog.written(doctor_ids)

    def _settle(self) -> None:
        through = self.backlog.paid_through(self.follower.position.number)
        settle(self.site, self._unsettled or self.follower.position, through)
        self._reflected, self._unsettled = max(self._reflected, through), None

    def _is_time(self, name: str) -> bool:
        return time.monotonic() >= self._next[name]

    def _did(self, *names: str) -> None:
        self._next |= {name: time.monotonic() + SPACING[name] for name in names}
