"""Search: the first encoding, its speed beside feeds, and its speed among ten times the texts."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mednet.serving.search.encoding import encode_site
from mednet.serving.search.threads import question_ids, read_threads
from mednet.store.encoders import encoder_of
from mednet.text.search.engine import SearchEngine
from mednet.text.search.words import Filter

from . import api
from .measuring import Bench, Row, seconds
from .visitors import Call, Server, searches

SEARCHES = 10  # a second
TURNS = 3  # with searches and without, so that a drift of the machine falls on both
FACTOR = 10
TEXTS = "SELECT (SELECT count(*) FROM mednet.questions), (SELECT count(*) FROM mednet.answers)"


def encode(bench: Bench) -> Iterator[Row]:
    for vectors in bench.site.home.glob("cache/*.sqlite*"):  # the papers' index stays, for later stages
        vectors.unlink()
    note = "{:,} questions and {:,} answers".format(*bench.sql(TEXTS)[0])
    yield Row("the first encoding", seconds(lambda: encode_site(bench.site)), note=note)
    yield Row("  a later one", seconds(lambda: encode_site(bench.site)))


def search(bench: Bench) -> Iterator[Row]:
    encode_site(bench.site)
    with api.serving(bench) as server:
        visitors, alone, beside, found = api.warm_visitors(bench, server), [], [], []
        with visitors.coming(0, 0, SEARCHES) as rates:
            time.sleep(bench.minutes * 60)
        yield from _latencies(f"{SEARCHES} searches a second", rates.of("search"))
        for _ in range(TURNS):
            for feeds, rate in (alone, 0), (beside, SEARCHES):
                with visitors.coming(api.FEEDS, api.EVENTS, rate) as rates:
                    time.sleep(bench.minutes * 60 / TURNS)
                feeds += rates.of("feed")
                found += rates.of("search")
        yield from _latencies("  beside feeds and events", found)
        yield from _latencies(f"{api.FEEDS} feeds a second, alone", alone)
        yield from _latencies("  beside the searches", beside)
        yield _until_found(bench, server)
        yield api.Usage(server).rows()[0]


def more_texts(bench: Bench) -> Iterator[Row]:
    """The engine alone, with each question and its answers there once, and then ten times over."""
    site, typed = bench.site, searches(bench.seed)
    threads = list(read_threads(site.engine, question_ids(site.engine)))
    engine = SearchEngine(encoder_of(site.settings))
    indexing = 0.0
    for copy in range(1, FACTOR + 1):
        started = time.time()
        engine.replace([], (replace(thread, id=f"{thread.id} {copy}") for thread in threads))
        engine.encode_some(np.inf)
        indexing += time.time() - started
        if copy in (1, FACTOR):
            yield Row(f"indexing {copy * len(threads):,} questions", indexing)
            times = [seconds(lambda words=words: engine.search(words, Filter(), 10)) for words in typed * 2]
            yield Row(
                "  a search, median", float(np.median(times)), note=f"p99 {np.quantile(times, 0.99):.3f} s"
            )


def _latencies(stage: str, calls: list[Call]) -> Iterator[Row]:
    times = [call.seconds if call.status == 200 else np.inf for call in calls]
    median, p99 = np.quantile(times, [0.5, 0.99], method="higher")
    yield Row(f"{stage}, median", median, note=f"of {len(calls):,}")
    yield Row("    p99", p99)


def _until_found(bench: Bench, server: Server) -> Row:
    """From sending an answer to a search that finds it."""
    [(question,)], times = bench.sql("SELECT min(id) FROM mednet.questions WHERE status = 'published'"), []
    for number in range(10):
        word, started = f"probe{time.time_ns()}", time.time()
        server.call("PUT", f"/v1/answers/probe-{number}", {"question_id": question, "body": f"Try {word}."})
        while not server.call("GET", f"/v1/search?q=%22{word}%22")[1]["items"]:
            if time.time() - started > 10:
                raise SystemExit("A new answer is not found.")
        times.append(time.time() - started)
        server.call("DELETE", f"/v1/answers/probe-{number}")
    return Row("a new answer is found, worst of ten", max(times))
