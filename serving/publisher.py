"""Keeps the stored lists and routes fresh from a follower, in rounds so short that nobody waits long."""

import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import islice

from ..etl.publish import publish_lists, publish_site_list
from ..etl.publish.site_list import has_site_list
from ..etl.sync.unseen import Mark
from ..gnn.devices import release_memory
from ..gnn.ranking.routing import Offers
from ..store.experiments import lineup
from ..store.site import Site
from ..store.snapshots import Affected, CaughtUp, prune, settle
from ..store.sync import HAS_UNSYNCED, spread_pins_one_step, sync_changes
from .backlog import Backlog, Chore
from .demand import read_demand
from .follower import Follower
from .knowledge.offers import OfferMaker
from .related import publish_related_lists
from .routing import add_routes

ROUND_SECONDS = 0.1  # after which a round starts nothing more, since new events are waiting
YIELD_SECONDS = 3  # for which the backlog waits for a search of specialists, at most
MOST_AT_ONCE = 150  # doctors who have just acted, and visitors for whom the budget is saved up
BATCH, BUDGETED_BATCH = 40, 2000  # of other doctors; nobody waits for an update's round
READERS, MOST_READERS = 1000, 10_000  # of each new or changed question, and of many at once
READERS_SHARE = 0.3  # of what is left of a fixed budget
# The seconds that pass between one time and the next, at least.
SPACING = {
    "site list": 3,
    "specialists": 2,
    "routes": 0,
    "questions": 1,
    "top-up": 60,
    "sweep": 60,
    "prune": 60,
}
IS_BEHIND = f"SELECT ({HAS_UNSYNCED}), min(expires_at) <= now() FROM mednet.routes WHERE outcome IS NULL"


class Publisher:
    """Rescores the doctors who have acted, then new questions' likeliest readers, then likely visitors.

    An update gives a `budget` of doctors in all. Without one, visitors get `follow_budget` a minute.
    `reflected` moves only past what is written, so whoever comes after a kill finds the rest.
    """

    def __init__(self, site: Site, start: CaughtUp, budget: int | None = None) -> None:
        self._site, self._budget = site, budget
        self.follower = Follower(site, start.snapshot, Mark(start.position, start.as_of), only_synced=True)
        self.backlog, self.reflected = Backlog(), start.after
        self.counts = Counter[str]()  # of doctors `rescored`, lists `written` and `routes` added
        likeliest_first = self.follower.recommender.doctor_ids()
        self.backlog.add_doctors((id for id in likeliest_first if id in start.doctor_ids), start.after)
        # What the oldest lists had seen that were written and not settled; at first, by one that was killed.
        is_doubtful = len(self.backlog.doctors) < len(likeliest_first)
        self._unsettled = replace(start.position, number=start.after) if is_doubtful else None
        self.backlog.add(replace(start, doctor_ids=set()))
        self.backlog.chores.setdefault("specialists", start.after)
        if budget is None and not has_site_list(site.graph, self.follower.release):
            self.backlog.chores.setdefault("site list", start.after)
        self._may_be_stale, self._may_lack_routes = start.ranking_moved, False
        self._due = dict.fromkeys(SPACING, 0.0)
        self._postpone("sweep", "prune")
        self._allowance, self._allowed_at = 0.0, time.monotonic()
        # Finding a specialist takes a second or two, which no acting doctor's list must wait for.
        self._aside = ThreadPoolExecutor(1)
        self._offer_maker = OfferMaker(site, is_patient=budget is not None)
        self._offers: Future[Offers] | None = None
        self._yields_until = 0.0
        self._keep_knowledge_ready()

    @property
    def has_spent_budget(self) -> bool:
        return not (self._may_be_stale and self._budget_left())

    def round(self) -> bool:
        """Whether more is waiting to be written right away. Raises `Outdated`."""
        self._sync()  # first, since it takes removed questions and erased doctors out of every list
        acting = [] if self.follower.is_resting else self._take_in()
        position = self.follower.mark.position
        if acting or self._next_chore() or self._has_lists_to_write():
            with self._site.locks.holding("live"):
                self.follower.check(lineup(self._site))  # a rollback may have held the lock
                self._unsettled = self._unsettled or position
                self._rescore(acting)
                self._work_off_backlog()
                self._settle()
        elif self.backlog.written_through(position.number) > self.reflected:
            self._settle()
        if self._is_due("prune"):
            prune(self._site)
            release_memory()
            self._keep_knowledge_ready()
            self._postpone("prune")
        owes_pins = self._budget is None and spread_pins_one_step(self._site)  # an update does so at its end
        is_busy = bool(owes_pins or self._next_chore() or self._has_lists_to_write())
        if self._offers and not is_busy:
            wait([self._offers], ROUND_SECONDS)
        return is_busy or bool(self._offers)

    @property
    def _yields_to_search(self) -> bool:
        """On a busy machine the backlog would take the processor from it, and delay the requests."""
        is_searching = self._offers is not None and not self._offers.done()
        return is_searching and self._budget is None and time.monotonic() < self._yields_until

    def _has_lists_to_write(self) -> bool:
        return not self._yields_to_search and bool(self.backlog.doctors or self._visitor_count())

    def _keep_knowledge_ready(self) -> None:
        """A failure shows when specialists are next sought."""
        if self._budget is None:
            self._aside.submit(self._offer_maker.catch_up)

    def _sync(self) -> None:
        with self._site.locks.session() as connection:
            [(has_unsynced, has_expired)] = connection.execute(IS_BEHIND).fetchall()
        if has_expired or self._is_due("sweep"):  # the clock ends routes and placements, and logs nothing
            sync_changes(self._site)
            self._postpone("sweep")
        elif has_unsynced:
            sync_changes(self._site, sweep=False)

    def _take_in(self) -> list[str]:
        """Gives the doctors who go first. The rest of a burst waits its turn."""
        after = self.follower.mark.position.number
        polled = self.follower.poll()
        self.follower.take(polled)
        keys, actors = polled.keys, polled.keys.visible_actors(self.follower.anonymous_author)
        has_moved = keys.moves_ranking or bool(keys.bulk) or self._has_lost_doctors(keys.of("doctor"))
        self.backlog.add(Affected(after, actors, set(keys.of("question")), has_moved, keys.has_vacancies))
        self._may_be_stale |= has_moved
        self._may_lack_routes |= bool(actors)
        if self._may_lack_routes and self._is_due("top-up"):
            self.backlog.chores.setdefault("specialists", after)
        return list(islice(actors, MOST_AT_ONCE))

    def _has_lost_doctors(self, ids: list[str]) -> bool:
        return not all(self.follower.recommender.knows("doctor", id) for id in ids)

    def _work_off_backlog(self) -> None:
        deadline = time.monotonic() + ROUND_SECONDS
        while True:
            if chore := self._next_chore():
                self._do(chore)
            elif self._yields_to_search:
                return
            elif self.backlog.doctors:
                self._rescore(list(islice(self.backlog.doctors, self._batch_size())))
            elif count := self._visitor_count():
                self._rescore_visitors(count)
            else:
                return
            if time.monotonic() >= deadline:
                return

    def _next_chore(self) -> Chore | None:
        blocked = set[Chore]()
        if self._offers:
            blocked = {"specialists"} if self._offers.done() else {"specialists", "routes"}
        if self._yields_to_search:
            blocked.add("questions")
        return next(
            (chore for chore in self.backlog.chores if chore not in blocked and self._is_due(chore)), None
        )

    def _do(self, chore: Chore) -> None:
        site, recommender, release = self._site, self.follower.recommender, self.follower.release
        if chore == "site list":
            publish_site_list(site.graph, recommender.site_list(), release, self.follower.mark.at)
        elif chore == "specialists":
            self._seek_specialists()
        elif chore == "routes":
            self._add_routes()
        else:
            self._spread_questions()
        del self.backlog.chores[chore]
        self._postpone(chore)

    def _seek_specialists(self) -> None:
        demand = read_demand(self._site)
        if ids := self.follower.recommender.waiting_ids(demand):
            self._offers = self._aside.submit(self._offer_maker.offers, demand, ids)
            self._yields_until = time.monotonic() + YIELD_SECONDS
            self.backlog.chores["routes"] = self.backlog.chores["specialists"]
        self._may_lack_routes = False
        self._postpone("top-up")

    def _add_routes(self) -> None:
        follower, chores, search = self.follower, self.backlog.chores, self._offers
        assert search
        if error := search.exception():  # an outage, after which they are sought again
            chores["specialists"], self._offers = chores.pop("routes"), None
            raise error
        offers = search.result()
        self.counts["routes"] += add_routes(self._site, follower.recommender.routes, follower.release, offers)
        self._offers = None
        if offers.has_more:
            chores["specialists"] = chores["routes"]

    def _spread_questions(self) -> None:
        recommender, ids = self.follower.recommender, sorted(self.backlog.questions)
        count = min(READERS * len(ids), MOST_READERS)
        if self._budget is not None:
            count = int(READERS_SHARE * max(self._budget_left() - len(self.backlog.doctors), 0))
        self.backlog.add_doctors(recommender.readers(ids, count), self.backlog.chores["questions"])
        publish_related_lists(self._site, recommender, ids)
        self.backlog.questions.clear()

    def _visitor_count(self) -> int:
        """As many as the budget has room for, once that is a second's worth."""
        if not self._may_be_stale:
            return 0
        if self._budget is not None:
            return min(self._budget_left(), self._batch_size())
        now, rate = time.monotonic(), self._site.settings.follow_budget / 60
        self._allowance = min(self._allowance + rate * (now - self._allowed_at), MOST_AT_ONCE)
        self._allowed_at = now
        return min(int(self._allowance), BATCH) if self._allowance >= min(max(rate, 1), BATCH) else 0

    def _rescore_visitors(self, count: int) -> None:
        visitors = self.follower.recommender.visitors(count)
        self._rescore(visitors)
        self._allowance -= len(visitors)
        self._may_be_stale = bool(visitors)

    def _rescore(self, doctor_ids: list[str]) -> None:
        if not doctor_ids:
            return
        site, follower = self._site, self.follower
        lists, tolerance = follower.recommender.lists(doctor_ids), site.settings.publish_tolerance
        # These are about to be read, so any new order counts. Scores fade with every minute, and need not.
        published = publish_lists(
            site.graph, lists, follower.release, tolerance, exact_order=True, as_of=follower.mark.at
        )
        self.counts.update(rescored=len(doctor_ids), written=published.written)
        for id in doctor_ids:
            self.backlog.doctors.pop(id, None)

    def _settle(self) -> None:
        position = self.follower.mark.position
        through = self.backlog.written_through(position.number)
        settle(self._site, self._unsettled or position, through)
        self.reflected, self._unsettled = max(self.reflected, through), None

    def _batch_size(self) -> int:
        return BATCH if self._budget is None else BUDGETED_BATCH

    def _budget_left(self) -> int:
        return max((self._budget or 0) - self.counts["rescored"], 0)

    def _is_due(self, name: str) -> bool:
        return time.monotonic() >= self._due[name]

    def _postpone(self, *names: str) -> None:
        self._due |= {name: time.monotonic() + SPACING[name] for name in names}
