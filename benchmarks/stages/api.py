"""`mednet serve` under steady load, under ever more, and after too much."""

import gc
import os
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import accumulate, cycle, islice

import numpy as np
import psutil

from .following import following
from .measuring import Bench, Row, megabytes
from .traffic import QUESTION_SECONDS
from .visitors import READY_SECONDS, Call, Rates, Server, Visitors

FEEDS, EVENTS = 50, 20  # a second
WARM_UP_SECONDS, STEP_SECONDS, PROBE_SECONDS = 10, 8, 5
QUIET_FEED = "a feed on a quiet server, median"
# A rate is sustained if this share of its feeds is ranked, and not refused or read from the edges, in time.
SUSTAINED_SHARE, SUSTAINED_SECONDS = 0.99, 1.0
BISECTIONS = 3  # of a doubling, which leaves 9% between the rates that passed and failed
HIGHEST_RATE = 6_400
TITLES = "SELECT id, title FROM mednet.questions WHERE status = 'published' ORDER BY created_at DESC LIMIT 20"
TO_ASK_AGAIN = """
    SELECT title, body, array(SELECT topic FROM mednet.question_topics WHERE question_id = id)
    FROM mednet.questions WHERE status = 'published' ORDER BY md5(id) LIMIT 20"""


def api(bench: Bench) -> Iterator[Row]:
    """Feeds alone, then beside events and new questions, and then as many as the server sustains."""
    started = time.time()
    with serving(bench) as server:
        yield Row("serve: until it ranks", time.time() - started)
        visitors = warm_visitors(bench, server)
        yield quiet_feed(visitors)
        yield from under_load(bench, server, visitors, bench.minutes * 60)
        yield saturation(visitors)


def api_details(bench: Bench) -> Iterator[Row]:
    """With no new questions: how soon events count, the other routes, and recovery from too much."""
    with serving(bench) as server:
        visitors = warm_visitors(bench, server)
        yield from _steady(bench, server, visitors)
        yield from _others(bench, server)
        yield from _overload(visitors)


def api_beside_follower(bench: Bench) -> Iterator[Row]:
    """With the publisher and Neo4j at work on the same cores."""
    with serving(bench) as server, following(bench):
        yield from _steady(bench, server, warm_visitors(bench, server))


@contextmanager
def serving(bench: Bench) -> Iterator[Server]:
    os.environ["MEDNET_API_RATE"] = str(10 * HIGHEST_RATE)  # or it would refuse before the ranker has to
    gc.freeze()
    with Server(bench.site) as server:
        # A server is ready as soon as it can give stored lists, and those are not what is timed.
        deadline = time.monotonic() + READY_SECONDS
        while server.call("GET", "/readyz") != (200, "live"):
            if server.process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit("`mednet serve` has loaded no model; its reason is above.")
            time.sleep(0.2)
        yield server


def warm_visitors(bench: Bench, server: Server) -> Visitors:
    visitors = Visitors(bench.site, server, bench.seed)
    _for(WARM_UP_SECONDS, visitors, FEEDS)
    return visitors


class Usage:
    """Of the server with all its children, and of the benchmark, from now on."""

    def __init__(self, server: Server) -> None:
        front = psutil.Process(server.process.pid)
        self._processes = [front, *front.children(recursive=True)]
        self._own = psutil.Process()
        self.cores()  # which starts the counts

    def cores(self) -> str:
        server = sum(process.cpu_percent() for process in self._processes)
        return f"server {server / 100:.2f}, benchmark {self._own.cpu_percent() / 100:.2f}"

    def rows(self) -> list[Row]:
        resident, peak = (
            sum(megabytes(process.pid, name) for process in self._processes) for name in ("VmRSS", "VmHWM")
        )
        return [
            Row("  memory, at the end", 0, resident),
            Row("  memory, each process at its peak", 0, peak),
            Row("  cores in use", 0, note=self.cores()),
        ]


def quiet_feed(visitors: Visitors) -> Row:
    feeds = visitors.feeds_in_turn(STEP_SECONDS)
    times = [call.seconds if _is_ranked(call) else np.inf for call in feeds]
    return Row(QUIET_FEED, float(np.median(times)), note=_outcomes(feeds))


def under_load(bench: Bench, server: Server, visitors: Visitors, seconds: float) -> Iterator[Row]:
    questions = islice(cycle(bench.sql(TO_ASK_AGAIN)), max(round(seconds / QUESTION_SECONDS), 1))
    usage = Usage(server)
    with visitors.coming(FEEDS, EVENTS) as rates:
        for question in questions:
            asked = visitors.ask(*question)
            if asked.status != 200:
                raise SystemExit(f"A new question got status {asked.status}: {asked.reply}")
            time.sleep(max(QUESTION_SECONDS - asked.seconds, 0))
    usage_rows = usage.rows()
    feeds = rates.of("feed")
    releases = ", ".join({str(call.reply["release"]) for call in feeds if call.status == 200})
    # A refusal is quick, and must not flatter the figures.
    times = [call.seconds if call.status == 200 else np.inf for call in feeds]
    median, p99 = np.quantile(times, [0.5, 0.99], method="higher")
    note = f"beside {EVENTS} events a second, and a new question every {QUESTION_SECONDS} s"
    yield Row(f"{FEEDS} feeds a second, median", median, note=note)
    yield Row("  p99", p99, note=f"{_outcomes(feeds)}; by release {releases}")
    yield latency("  an event is acknowledged, p99", rates.of("event"))
    yield from usage_rows


def saturation(visitors: Visitors) -> Row:
    """Doubles the rate until it is too much, and then narrows the gap."""
    passed, failed = FEEDS / 2, 2 * FEEDS
    own = psutil.Process()
    best, cores, most_ranked = list[Call](), 0.0, 0.0

    def sustains(rate: float) -> bool:
        nonlocal best, cores, most_ranked
        own.cpu_percent()
        feeds = _for(STEP_SECONDS, visitors, rate).of("feed")
        ranked = [call for call in feeds if _is_ranked(call)]
        elapsed = max(call.ended for call in feeds) - feeds[0].due
        most_ranked = max(most_ranked, len(ranked) / elapsed)
        in_time = sum(call.seconds <= SUSTAINED_SECONDS for call in ranked)
        if in_time < SUSTAINED_SHARE * len(feeds):
            time.sleep(2)  # for its backlog, which would count against the next rate
            return False
        best, cores = feeds, own.cpu_percent() / 100
        return True

    # With a second try, or one stall of the machine would halve the result.
    while failed <= HIGHEST_RATE and any(sustains(failed) for _ in range(2)):
        passed, failed = failed, 2 * failed
    for _ in range(BISECTIONS):
        middle = (passed * failed) ** 0.5
        if sustains(middle):
            passed = middle
        else:
            failed = middle
    stage = "highest sustained rate of feeds"
    if not best:
        return Row(stage, 0, note=f"not even {failed:.0f} a second")
    median = np.median([call.seconds for call in best])
    note = (
        f"median {median * 1000:.0f} ms, and the benchmark took {cores:.2f} cores; "
        f"{failed:,.0f} was too many; at most {most_ranked:,.0f} a second were ranked"
    )
    return Row(stage, 1 / passed, note=note, is_rate=True)


def _steady(bench: Bench, server: Server, visitors: Visitors) -> Iterator[Row]:
    usage = Usage(server)
    own = list[float]()
    with visitors.coming(FEEDS, EVENTS) as steady:
        for _ in range(int(bench.minutes * 60 / PROBE_SECONDS)):
            time.sleep(PROBE_SECONDS)
            own.append(_until_it_shows(visitors))
    usage_rows = usage.rows()
    yield latency(f"{FEEDS} feeds a second, p99", steady.of("feed"))
    yield latency(f"{EVENTS} events a second, p99", steady.of("event"))
    yield Row(
        "  event to its doctor's feed, worst", max(own), note=f"median {np.median(own):.2f} s of {len(own)}"
    )
    delays = _until_all_know(steady)
    yield Row("  event to everyone's feeds, worst", max(delays), note=f"median {np.median(delays):.2f} s")
    yield from usage_rows


def _others(bench: Bench, server: Server) -> Iterator[Row]:
    """One at a time, on a quiet server."""
    questions = bench.sql(TITLES)
    for name in ("related", "experts", "similar"):
        times = []
        for id, title in questions:
            started = time.time()
            call = (
                ("POST", "/v1/similar", {"text": title})
                if name == "similar"
                else ("GET", f"/v1/questions/{id}/{name}")
            )
            assert server.call(*call)[0] == 200
            times.append(time.time() - started)
        yield Row(
            f"{name}, median", float(np.median(times)), note=f"worst {max(times):.2f} s of {len(times)}"
        )


def _overload(visitors: Visitors) -> Iterator[Row]:
    """Doubles the rate until a tenth is refused, and then goes back to the usual one."""
    rate, refused, feeds = FEEDS, list[Call](), list[Call]()
    while rate < HIGHEST_RATE and len(refused) <= len(feeds) / 10:
        rate *= 2
        feeds = _for(STEP_SECONDS, visitors, rate).of("feed")
        refused = [call for call in feeds if call.status != 200]
        yield latency(f"{rate} feeds a second, p99", feeds)
    if refused:
        yield latency("  refusals, p99", refused, only_answers=False)
    after = _for(STEP_SECONDS, visitors, FEEDS)
    start = after.calls[0].due
    yield latency(
        f"{FEEDS} again, the first second", [call for call in after.of("feed") if call.due < start + 1]
    )
    yield latency("  and after that", [call for call in after.of("feed") if call.due >= start + 1])


def _for(seconds: float, visitors: Visitors, feeds: float) -> Rates:
    with visitors.coming(feeds, EVENTS) as rates:
        time.sleep(seconds)
    return rates


def _until_it_shows(visitors: Visitors) -> float:
    """From sending a view of the top of a feed, to a feed without it."""
    doctor = visitors.anyone()
    if (first := visitors.feed(doctor)).status != 200:
        return np.inf
    top, started = first.reply["items"][0], time.time()
    visitors.view(doctor, top["id"])
    while time.time() - started < PROBE_SECONDS:
        if (call := visitors.feed(doctor)).status == 200 and top not in call.reply["items"]:
            return time.time() - started
    return np.inf


def _until_all_know(rates: Rates) -> list[float]:
    """From sending an event, to the first feed of anyone whose `as_of` is after its acknowledgement."""
    feeds = sorted(
        (call for call in rates.of("feed") if call.status == 200 and call.reply["as_of"]),
        key=lambda call: call.ended,
    )
    known = list(accumulate((datetime.fromisoformat(call.reply["as_of"]).timestamp() for call in feeds), max))
    events = [event for event in rates.of("event") if event.ended < feeds[-1].due - PROBE_SECONDS]
    places = [bisect_left(known, event.ended) for event in events]
    return [
        feeds[at].ended - event.due if at < len(feeds) else np.inf
        for event, at in zip(events, places, strict=True)
    ]


def latency(stage: str, calls: list[Call], only_answers: bool = True) -> Row:
    times = [call.seconds for call in calls if call.status == 200 or not only_answers] or [np.inf]
    note = f"median {np.median(times) * 1000:.0f} ms, worst {max(times) * 1000:.0f} ms; {_outcomes(calls)}"
    return Row(stage, float(np.quantile(times, 0.99)), note=note)


def _is_ranked(feed: Call) -> bool:
    return feed.status == 200 and feed.reply["source"] == "live"


def _outcomes(calls: list[Call]) -> str:
    outcomes = Counter(
        call.reply.get("source", "written") if call.status == 200 else f"with status {call.status}"
        for call in calls
    )
    return ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
