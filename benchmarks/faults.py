"""SIGKILL to the jobs and the servers, at the worst moments.

    python benchmarks/faults.py [--faults 100] [--refresh-share 0.3] [--reads 20000] [--scale 0.002]

First it hits a refresh, Neo4j and Postgres in each stage, while readers stay on feed.cypher. Then, under
20 events a second, it hits followers: as they load, sync and write, with a standby, beside a refresh, and
through their servers.

It runs on servers of its own, and exits 1 if a promise was broken.
"""

import argparse
import itertools
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from signal import SIGKILL

from follower_faults import FollowerTrial
from live_site import Command, ListKey, change, fill, is_whole, list_sizes, succeeds, temporary_site
from neo4j import Session
from neo4j.exceptions import DriverError, Neo4jError

from mednet.schema.queries import query
from mednet.store.servers.control import local_servers
from mednet.store.servers.process import end
from mednet.store.site import Site

REFRESH = ("refresh", "--model", "popularity")
STAGES = ("export", "train", "compare", "catch up", "gate", "publish", "route")
VICTIMS = ("job", "neo4j", "postgres")
TOO_LATE = "after the job"
TRIES = 4  # some stages are over in milliseconds
READERS = 2
LAST_REFRESH = "SELECT id, details FROM mednet.runs WHERE job = 'refresh' ORDER BY id DESC LIMIT 1"
NEWEST_RELEASE = "SELECT max(id) FROM mednet.releases"
HAS_LISTS = "RETURN EXISTS { ()-[entry:RECOMMENDED]->() WHERE entry.release = $release }"


@dataclass
class Fault:
    victim: str
    stage: str  # where it landed, which is later than was aimed for if a stage is over in an instant
    lists_whole: bool
    recovered: bool
    check_clean: bool
    said: str

    @property
    def survived(self) -> bool:
        return self.lists_whole and self.recovered and self.check_clean and "Traceback" not in self.said


@dataclass
class Readers:
    """Apps that read random doctors' lists: flat out while a refresh publishes, and gently otherwise."""

    site: Site
    sizes: dict[ListKey, int]
    hurry: threading.Event = field(default_factory=threading.Event)
    _tallies: list[Counter[str]] = field(default_factory=lambda: [Counter() for _ in range(READERS)])
    _stop: threading.Event = field(default_factory=threading.Event)

    def count(self, what: str) -> int:
        return sum(tally[what] for tally in self._tallies)

    @contextmanager
    def reading(self) -> Iterator[None]:
        threads = [threading.Thread(target=self._read_on, args=[number]) for number in range(READERS)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stop.set()
            for thread in threads:
                thread.join()

    def _read_on(self, number: int) -> None:
        keys, draws, tally = list(self.sizes), random.Random(number), self._tallies[number]
        while not self._stop.is_set():
            try:
                with self.site.graph.driver.session(database=self.site.graph.database) as session:
                    while not self._stop.is_set():
                        self._read(session, draws.choice(keys), tally)
                        self.hurry.wait(0.04)
            except (DriverError, Neo4jError):
                tally["unanswered"] += 1
                time.sleep(0.2)

    def _read(self, session: Session, key: ListKey, tally: Counter[str]) -> None:
        whole = self._is_whole(session, key)
        tally["answered"] += 1
        if not whole:
            tally["short or mixed"] += 1
            tally["not whole when repeated"] += not self._is_whole(session, key)

    def _is_whole(self, session: Session, key: ListKey) -> bool:
        rows = list(session.run(query("feed"), doctor=key[0], task=key[1], k=1000))  # pyright: ignore
        return is_whole([row["rank"] for row in rows], [row["release"] for row in rows], self.sizes[key])


class Trial:
    """A site with published lists, which each fault must leave whole."""

    def __init__(self, site: Site, seed: int) -> None:
        self.site, self.draws = site, random.Random(seed)
        self.readers = Readers(site, list_sizes(site))
        assert all(self.readers.sizes.values()), "the first refresh left a doctor without a list"

    def inflict(self, victim: str, stage: str) -> Fault:
        change(self.site, self.draws)
        earlier, details = self._last_refresh()
        job = Command(*REFRESH)
        self._wait_for(job, earlier, stage)
        time.sleep(self.draws.uniform(0, details["timings"].get(stage, 0) / 5))
        landed = self._kill(victim, job, earlier)
        said = job.finish()
        whole = list_sizes(self.site) == self.readers.sizes
        recovered = self._recover() and list_sizes(self.site) == self.readers.sizes
        return Fault(victim, landed, whole, recovered, succeeds("check"), said)

    def _wait_for(self, job: Command, earlier: int, stage: str) -> None:
        """Until the stage begins; for `publish`, until its first lists are written."""
        while job.process.is_alive() and self._stage(earlier) not in STAGES[STAGES.index(stage) :]:
            time.sleep(0.01)
        while (
            stage == "publish" == self._stage(earlier)
            and job.process.is_alive()
            and not self._has_new_lists()
        ):
            time.sleep(0.05)

    def _kill(self, victim: str, job: Command, earlier: int) -> str:
        """Gives the stage that it hit."""
        if victim == "job":
            job.process.kill()
            job.process.join()
            landed = self._stage(earlier)
        else:
            server = local_servers(self.site)[victim].process()
            assert server
            landed = self._stage(earlier)
            end(server, SIGKILL)
            assert succeeds("up")  # in production, Docker's restart policy does this
        self.readers.hurry.clear()
        return landed

    def _recover(self) -> bool:
        earlier, _ = self._last_refresh()
        job = Command(*REFRESH)
        while job.process.is_alive() and self._stage(earlier) not in ("publish", "route", TOO_LATE):
            time.sleep(0.1)
        job.finish()
        self.readers.hurry.clear()
        return job.process.exitcode == 0

    def _has_new_lists(self) -> bool:
        with self.site.engine.connect() as connection:
            release = connection.exec_driver_sql(NEWEST_RELEASE).scalar()
        return self.site.graph.read(HAS_LISTS, release=release)[0][0]

    def _stage(self, earlier: int) -> str:
        """Where the refresh that came after run `earlier` is. Readers hurry from the moment it publishes."""
        run, details = self._last_refresh()
        stage = details.get("stage", "") if run > earlier else ""
        if stage == "publish":
            self.readers.hurry.set()
        return TOO_LATE if run > earlier and "release" in details else stage

    def _last_refresh(self) -> tuple[int, dict]:
        with self.site.engine.connect() as connection:
            run, details = connection.exec_driver_sql(LAST_REFRESH).one()
        return run, details


def plan(faults: list[Fault]) -> Iterator[tuple[str, str]]:
    """The job in each stage until it is hit there, then the servers, then more where it could hurt most."""
    for stage, _ in itertools.product(STAGES, range(TRIES)):
        if not any(fault.stage == stage for fault in faults):
            yield "job", stage
    yield from (("postgres", stage) for stage in ("export", "train", "catch up", "publish", "route"))
    yield from (("neo4j", stage) for stage in ("export", "route"))
    victims = ("neo4j", "job", "postgres", "job", "postgres", "job")
    yield from itertools.cycle((victim, "publish") for victim in victims)


def report(faults: list[Fault], readers: Readers) -> bool:
    survived = sum(fault.survived for fault in faults)
    print(f"\n{len(faults)} faults, {survived} survived; {len(readers.sizes):,} lists")
    for victim in VICTIMS:
        print(f"  {victim}: {dict(Counter(fault.stage for fault in faults if fault.victim == victim))}")
    for what in ("answered", "short or mixed", "not whole when repeated", "unanswered"):
        print(f"reads {what}: {readers.count(what):,}")
    rare = readers.count("short or mixed") * 10_000 < readers.count("answered")
    return rare and not readers.count("not whole when repeated") and all(fault.survived for fault in faults)


def hit_refreshes(site: Site, count: int, reads: int, seed: int) -> bool:
    assert succeeds(*REFRESH)
    trial, faults = Trial(site, seed), list[Fault]()
    with trial.readers.reading():
        for victim, stage in plan(faults):
            hits = sum(fault.stage != TOO_LATE for fault in faults)
            if hits >= count and trial.readers.count("answered") >= reads:
                break
            faults.append(trial.inflict(victim, stage))
            print(f"{len(faults):3} {faults[-1]}, {trial.readers.count('answered'):,} reads", flush=True)
    return report(faults, trial.readers)


def hit_followers(site: Site, count: int, model: str, seed: int) -> bool:
    assert succeeds("refresh", "--model", model, "--force")
    trial, faults = FollowerTrial(site, seed), []
    with trial.running():
        for number in range(count):
            faults.append(trial.inflict(number))
            print(f"{len(faults):3} {faults[-1]}", flush=True)
    survived, is_clean = sum(fault.survived for fault in faults), succeeds("check", "--sync")
    print(
        f"\n{count} faults under a follower, {survived} survived; check is {'' if is_clean else 'not '}clean"
    )
    print(
        f"  {sum(fault.events for fault in faults):,} events; {dict(Counter(fault.kind for fault in faults))}"
    )
    return survived == count and is_clean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=100, help="at least this many in all")
    parser.add_argument("--refresh-share", type=float, default=0.3, help="of them, with no follower")
    parser.add_argument(
        "--reads", type=int, default=20_000, help="hit refreshes until this many are answered"
    )
    parser.add_argument("--model", default="hybrid", help="for the followers")
    parser.add_argument("--scale", type=float, default=0.002)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    first, held = round(options.faults * options.refresh_share), []
    with temporary_site() as site:
        fill(site, options.scale, options.seed)
        if first:
            held.append(hit_refreshes(site, first, options.reads, options.seed))
        if rest := options.faults - first:
            held.append(hit_followers(site, rest, options.model, options.seed))
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
