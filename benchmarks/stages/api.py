"""`mednet serve` under steady load, under ever more, and after too much."""

import gc
import os
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import accumulate

import numpy as np
import psutil

from .following import following
from .measuring import Bench, Row
from .visitors import Call, Rates, Server, Visitors

FEEDS, EVENTS = 50, 20  # a second
STEPS = (75, 100, 150, 200, 400)  # feeds a second
WARM_UP_SECONDS, STEP_SECONDS, PROBE_SECONDS = 10, 15, 5
TITLES = "SELECT id, title FROM mednet.questions WHERE status = 'published' ORDER BY created_at DESC LIMIT 20"


def api(bench: Bench) -> Iterator[Row]:
    os.environ["MEDNET_API_RATE"] = str(10 * STEPS[-1])  # or it would refuse before the ranker has to
    gc.freeze()
    started = time.time()
    with Server(bench.site) as server:
        yield Row("serve: until it is ready", time.time() - started)
        visitors = Visitors(bench.site, server, bench.seed)
        _for(WARM_UP_SECONDS, visitors, FEEDS)
        yield from _steady(bench, server, visitors)
        yield _with_questions(bench, visitors)
        yield from _others(bench, server)
        yield from _beyond(visitors)


def api_beside_follower(bench: Bench) -> Iterator[Row]:
    """With the publisher and Neo4j at work on the same cores."""
    gc.freeze()
    with Server(bench.site) as server, following(bench):
        visitors = Visitors(bench.site, server, bench.seed)
        _for(WARM_UP_SECONDS, visitors, FEEDS)
        yield from _steady(bench, server, visitors)


def _steady(bench: Bench, server: Server, visitors: Visitors) -> Iterator[Row]:
    front = psutil.Process(server.process.pid)
    ranker = max(front.children(), key=lambda child: child.memory_info().rss)
    processes = {"server": front, "ranker": ranker, "benchmark": psutil.Process()}
    for process in processes.values():
        process.cpu_percent()  # which starts its count
    own, seconds = list[float](), bench.minutes * 60
    with visitors.coming(FEEDS, EVENTS) as steady:
        for _ in range(int(seconds / PROBE_SECONDS)):
            time.sleep(PROBE_SECONDS)
            own.append(_until_it_shows(visitors))
    cores = ", ".join(f"{name} {process.cpu_percent() / 100:.2f}" for name, process in processes.items())
    yield _latency(f"{FEEDS} feeds a second, p99", steady.of("feed"))
    yield _latency(f"{EVENTS} events a second, p99", steady.of("event"))
    yield Row(
        "  event to its doctor's feed, worst", max(own), note=f"median {np.median(own):.2f} s of {len(own)}"
    )
    delays = _until_all_know(steady)
    yield Row("  event to everyone's feeds, worst", max(delays), note=f"median {np.median(delays):.2f} s")
    yield Row(
        "  cores in use",
        seconds,
        sum(each.memory_info().rss for each in (front, ranker)) // 2**20,
        note=cores,
    )


def _with_questions(bench: Bench, visitors: Visitors) -> Row:
    with visitors.coming(FEEDS, EVENTS) as rates:
        for _, title in bench.sql(TITLES)[:3]:
            visitors.ask(title)
            time.sleep(10)
    return _latency("  with a new question every 10 s", rates.of("feed"))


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


def _beyond(visitors: Visitors) -> Iterator[Row]:
    for rate in STEPS:
        feeds = _for(STEP_SECONDS, visitors, rate).of("feed")
        yield _latency(f"{rate} feeds a second, p99", feeds)
        if refused := [call for call in feeds if call.status != 200]:
            yield _latency("  refusals, p99", refused, only_answers=False)
    after = _for(STEP_SECONDS, visitors, FEEDS)
    start = after.calls[0].due
    yield _latency(
        f"{FEEDS} again, the first second", [call for call in after.of("feed") if call.due < start + 1]
    )
    yield _latency("  and after that", [call for call in after.of("feed") if call.due >= start + 1])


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


def _latency(stage: str, calls: list[Call], only_answers: bool = True) -> Row:
    times = [call.seconds for call in calls if call.status == 200 or not only_answers] or [np.inf]
    outcomes = Counter(
        call.reply.get("source", "written") if call.status == 200 else call.status for call in calls
    )
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    note = f"median {np.median(times) * 1000:.0f} ms, worst {max(times) * 1000:.0f} ms; {counts}"
    return Row(stage, float(np.quantile(times, 0.99)), note=note)
