"""SIGKILL to Neo4j, Postgres, the ranker and the server, under feeds and events over HTTP.

    python benchmarks/api_faults.py [--rounds 3] [--seconds 5] [--scale 0.002]

A database that hangs is tried too, by SIGSTOP. It runs on servers of its own, and exits 1 if an acknowledged
event is lost, if a feed goes unanswered while the server lives, or if ranking does not come back.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from signal import SIGKILL

import psutil
from live_site import fill, succeeds, temporary_site
from stages.visitors import Call, Server, Visitors

from mednet.store.servers import start_servers
from mednet.store.servers.control import local_servers
from mednet.store.servers.process import end
from mednet.store.site import Site

FAULTS = ("kill neo4j", "kill postgres", "stop neo4j", "stop postgres", "kill ranker", "kill server")
RECOVERY_SECONDS = 300
MISSING = """
    SELECT count(*) FROM unnest(%s::text[], %s::text[], %s::text[], %s::timestamptz[]) AS sent (d, q, k, at)
    WHERE NOT EXISTS (SELECT FROM mednet.activity
                      WHERE (doctor_id, question_id, kind, occurred_at) = (d, q, k, at))"""


@dataclass
class Outcome:
    """`feeds` counts those that were asked for during the fault, by their source or else their status."""

    fault: str
    feeds: Counter[str | int]
    slowest_feed: float
    acknowledged: int
    refused: int
    lost: int
    is_live_again: bool

    @property
    def survived(self) -> bool:
        has_answered = self.feeds and all(isinstance(source, str) for source in self.feeds)
        return bool(has_answered or self.fault == "kill server") and not self.lost and self.is_live_again


class Trial:
    def __init__(self, site: Site, server: Server, feeds: float, events: float, seed: int = 0) -> None:
        self._site, self._server, self._rates = site, server, (feeds, events)
        self._visitors = Visitors(site, server, seed)

    def inflict(self, fault: str, seconds: float) -> Outcome:
        with self._visitors.coming(*self._rates) as rates:
            time.sleep(seconds / 2)
            started = time.time()
            with self._suffering(*fault.split()):
                time.sleep(seconds)
            ended, is_live = time.time(), self._comes_back()
        feeds, events = [call for call in rates.of("feed") if started <= call.due <= ended], rates.of("event")
        acknowledged = [call for call in events if call.status == 200]
        return Outcome(
            fault,
            Counter(call.reply["source"] if call.status == 200 else call.status for call in feeds),
            round(max((call.seconds for call in feeds), default=0), 2),
            len(acknowledged),
            len(events) - len(acknowledged),
            self._missing(acknowledged),
            is_live,
        )

    @contextmanager
    def _suffering(self, act: str, victim: str) -> Iterator[None]:
        server = psutil.Process(self._server.process.pid)
        if victim == "ranker":
            max(server.children(), key=lambda child: child.memory_info().rss).kill()
            yield
        elif victim == "server":
            server.kill()
            self._server.process.wait()
            yield
            self._server.start()
        elif (database := local_servers(self._site)[victim].process()) and act == "kill":
            end(database, SIGKILL)
            try:
                yield
            finally:
                start_servers(self._site)  # in production, Docker's restart policy does this
        else:
            assert database
            with stopped(database):
                yield

    def _comes_back(self) -> bool:
        deadline = time.monotonic() + RECOVERY_SECONDS
        while time.monotonic() < deadline:
            call = self._visitors.feed(self._visitors.anyone(), query="?fresh=true")
            if call.status == 200 and call.reply["source"] == "live":
                return True
            time.sleep(0.2)
        return False

    def _missing(self, events: list[Call]) -> int:
        columns = [
            [call.sent[name] for call in events]
            for name in ("doctor_id", "question_id", "kind", "occurred_at")
        ]
        with self._site.connect() as connection:
            return connection.execute(MISSING, columns).fetchall()[0][0]


@contextmanager
def stopped(database: psutil.Process) -> Iterator[None]:
    database.suspend()
    processes = [database, *database.children(recursive=True)]
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3, help="of each fault")
    parser.add_argument("--seconds", type=float, default=5, help="for which each lasts")
    parser.add_argument("--scale", type=float, default=0.002)
    parser.add_argument("--seed", type=int, default=0)
    options, outcomes = parser.parse_args(), list[Outcome]()
    with temporary_site() as site:
        fill(site, options.scale, options.seed)
        assert succeeds("refresh")
        with Server(site) as server:
            trial = Trial(site, server, feeds=50, events=20, seed=options.seed)
            for fault in FAULTS * options.rounds:
                outcomes.append(trial.inflict(fault, options.seconds))
                print(outcomes[-1], flush=True)
    survived, events = sum(each.survived for each in outcomes), sum(each.acknowledged for each in outcomes)
    print(f"\n{len(outcomes)} faults, {survived} survived; {events:,} events were acknowledged")
    sys.exit(survived < len(outcomes))


if __name__ == "__main__":
    main()
