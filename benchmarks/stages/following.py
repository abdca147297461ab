"""A follower under steady traffic, watched from outside: through the databases and the system alone."""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from mednet.schema.queries import query
from mednet.store.servers.control import local_servers

from .measuring import MEDNET, Bench, Row, latency
from .traffic import Event, Traffic, unreflected, unrouted

POLL_SECONDS = 0.2
QUESTION_SECONDS = 60
LOAD_SECONDS, DRAIN_SECONDS = 3600, 120  # after which it is given up
WARM_UP, WINDOW = 0.1, 0.05  # shares of the run: the warm-up, and over which memory is read

CAUGHT_UP = """
    SELECT reflected >= position AND NOT EXISTS (TABLE mednet.changes) AND EXISTS (
        SELECT FROM mednet.runs WHERE job = 'follow' AND outcome = 'done' AND started_at > to_timestamp({})
    ) FROM mednet.sync_state"""
# A follower moves `reflected` past a question only when it has written the lists of its likeliest readers.
REFLECTED = """
    SELECT key FROM mednet.update_queue, mednet.sync_state
    WHERE subject = 'question' AND key = ANY (%s) AND update_queue.position <= reflected"""
HOLDERS = "MATCH (:Question {id: $id})<-[r:RECOMMENDED {task: 'view'}]-() RETURN count(r)"


def live(bench: Bench) -> Iterator[Row]:
    started = time.time()
    with following(bench) as follower:
        yield Row("follow: load and catch up", time.time() - started, _megabytes(follower, "VmHWM"))
        yield from _Watch(bench, follower).run(bench.minutes * 60)


class _Watch:
    """Delays count from just before the write, to the poll that saw its effect."""

    def __init__(self, bench: Bench, follower: psutil.Popen) -> None:
        self._site, self._follower, self._cypher = bench.site, follower, query("feed")
        self._traffic = Traffic(bench.site, bench.seed, self._feed)
        self._waiting, self._asked = list[Event](), dict[str, float]()
        self._reads, self._delays, self._memory = list[float](), dict[Event, float](), list[int]()
        self._routed, self._reached, self._holders = dict[str, float](), dict[str, float](), list[int]()

    def run(self, seconds: float) -> Iterator[Row]:
        neo4j = local_servers(self._site)["neo4j"].process()
        assert neo4j
        processes = {"follower": self._follower, "Neo4j": neo4j, "benchmark": psutil.Process()}
        for process in processes.values():
            process.cpu_percent()  # which starts its count
        started = time.monotonic()
        with self._traffic.flowing():
            while (elapsed := time.monotonic() - started) < seconds:
                if elapsed > (len(self._asked) + 0.25) * QUESTION_SECONDS:
                    sent_at = time.time()
                    self._asked[self._traffic.ask()] = sent_at
                self._memory.append(_megabytes(self._follower, "VmRSS"))
                self._poll()
        cores = ", ".join(f"{name} {process.cpu_percent() / 100:.2f}" for name, process in processes.items())
        while self._poll() and time.monotonic() - started < seconds + DRAIN_SECONDS:
            pass
        yield from self._delay_rows(seconds)
        yield latency("feed.cypher p99, meanwhile", self._reads)
        yield Row(
            "follow: under that load", seconds, _megabytes(self._follower, "VmHWM"), note=self._growth()
        )
        yield Row("  cores in use", seconds, note=cores)

    def _feed(self, doctor: str) -> list[str]:
        started = time.perf_counter()
        rows = self._site.graph.read(self._cypher, doctor=doctor, task="view", k=20)
        self._reads.append(time.perf_counter() - started)
        return [row["id"] for row in rows]

    def _poll(self) -> bool:
        """Whether anything is still awaited. A long queue is asked about less often."""
        time.sleep(POLL_SECONDS * max(len(self._waiting) / 500, 1))
        _require_running(self._follower)
        graph, events = self._site.graph, self._waiting + self._traffic.new_events()
        self._waiting = unreflected(graph, events)
        self._delays |= {event: time.time() - event.sent_at for event in set(events) - set(self._waiting)}
        to_route, to_reach = (
            list(self._asked.keys() - done.keys()) for done in (self._routed, self._reached)
        )
        for id in set(to_route) - unrouted(graph, to_route):
            self._routed[id] = time.time() - self._asked[id]
        if to_reach:
            with self._site.engine.connect() as connection:
                reached = set(connection.exec_driver_sql(REFLECTED, (to_reach,)).scalars())
            for id in reached:
                self._reached[id] = time.time() - self._asked[id]
                self._holders.append(graph.read(HOLDERS, id=id)[0][0])
        return bool(self._waiting or to_route or to_reach)

    def _delay_rows(self, seconds: float) -> Iterator[Row]:
        """What never came counts as endless."""
        by_event = self._delays | dict.fromkeys(self._waiting, np.inf)
        delays = [by_event[event] for event in sorted(by_event, key=lambda event: event.sent_at)]
        median, p95, worst = np.quantile(delays, [0.5, 0.95, 1], method="higher")
        note = f"median {median:.2f} s, worst {worst:.1f} s; {len(delays) / seconds:.1f} events a second"
        yield Row("commit to new list, p95", p95, note=note, rival="update")
        warm = np.quantile(delays[int(len(delays) * WARM_UP) :], 0.95, method="higher")
        yield Row("  after the warm-up", warm, note="in which Neo4j plans its queries", rival="update")
        if not self._asked:
            return
        held = f"then in {min(self._holders, default=0):,} to {max(self._holders, default=0):,} view lists"
        for name, done, more in (
            ("routed", self._routed, ""),
            ("readers rewritten", self._reached, f", by the follower's position; {held}"),
        ):
            delays = [done.get(id, np.inf) for id in self._asked]
            note = f"median {statistics.median(delays):.1f} s of {len(delays)}{more}"
            yield Row(f"new question: {name}, worst", max(delays), note=note, rival="update")

    def _growth(self) -> str:
        start, size = int(len(self._memory) * WARM_UP), max(int(len(self._memory) * WINDOW), 1)
        first, last = statistics.median(self._memory[start:][:size]), statistics.median(self._memory[-size:])
        return f"{first:,.0f} MB after the warm-up, {last:,.0f} MB at the end: {last / first - 1:+.1%}"


@contextmanager
def following(bench: Bench) -> Iterator[psutil.Popen]:
    """`mednet follow`, once it has caught up."""
    started = time.time()
    with psutil.Popen([*MEDNET, "follow"], stdout=subprocess.DEVNULL) as follower:
        try:
            while not bench.sql(CAUGHT_UP.format(started))[0][0]:
                _require_running(follower)
                if time.time() - started > LOAD_SECONDS:
                    raise SystemExit(
                        "The follower has not caught up; run the stage `refresh` on this home first."
                    )
                time.sleep(1)
            yield follower
        finally:
            if follower.poll() is None:
                follower.terminate()


def _require_running(follower: psutil.Popen) -> None:
    if follower.poll() is not None:
        raise SystemExit("`mednet follow` has ended; its reason is above.")


def _megabytes(process: psutil.Popen, name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) // 1024
