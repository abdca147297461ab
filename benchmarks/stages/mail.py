"""How soon a notification follows its cause, and everyone's digest over HTTP, both beside feeds."""

import json
import os
import secrets
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from typing import Any

import httpx
import numpy as np

from mednet.etl.pages import pages
from mednet.etl.rules import IS_DEACTIVATED_SQL

from . import api
from .client import HOST
from .following import following
from .knowledge import forget_vectors
from .measuring import Bench, Row, command
from .visitors import Server

TRIALS, GIVE_UP_SECONDS = 8, 60
DIGEST_SIZE, DOCTORS_AT_ONCE = 5, 1000
SOME_FEEDS = 20  # a second
ASKERS = f"SELECT id FROM mednet.doctors WHERE NOT {IS_DEACTIVATED_SQL} ORDER BY md5(id) LIMIT 20"
# Generated answers are too old to be news. This is a week's worth, to questions that have had readers.
ANSWER_SOME = """
    INSERT INTO mednet.answers (id, question_id, created_at)
    SELECT 'news ' || id, id, now() - interval '5 days' FROM mednet.questions ORDER BY md5(id) LIMIT 150"""
FORGET_DIGESTS = "DELETE FROM mednet.digests; DELETE FROM mednet.impressions WHERE surface = 'digest'"
RECORDED = (
    "SELECT count(*), count(*) FILTER (WHERE score IS NULL) FROM mednet.impressions WHERE surface = 'digest'"
)

Arrivals = dict[tuple[str, str], tuple[float, Any]]  # by kind and question, the first one's time and body


def notifications(bench: Bench) -> Iterator[Row]:
    """From just before a write to its webhook, with a follower at work."""
    names = "a new question to `asked`", "a decline by SQL to `ended`", "an answer over HTTP to `answered`"
    forget_vectors(bench)  # as for a subject that nobody has asked about
    with _receiving() as arrivals, api.serving(bench) as server, following(bench):
        visitors = api.warm_visitors(bench, server)
        cases = zip(bench.sql(api.TO_ASK_AGAIN), bench.sql(ASKERS), strict=True)
        trials = (_trial(bench, server, arrivals, *question, *asker) for question, asker in cases)
        yield Row("the follower's first question to `asked`", next(trials)[0])
        for feeds in SOME_FEEDS, api.FEEDS:
            with visitors.coming(feeds, api.EVENTS):
                delays = list(islice(trials, TRIALS))
            for name, times in zip(names, np.transpose(delays), strict=True):
                note = f"median {np.median(times):.2f} s of {len(times)}, beside {feeds} feeds a second"
                yield Row(f"{name}, worst", max(times), note=note)


def digests(bench: Bench) -> Iterator[Row]:
    """The reference is the command, on a quiet machine."""
    with _a_week_of_answers(bench):
        alone = command("digest", "--k", DIGEST_SIZE, "--record", "--format", "csv")
    yield Row("digest --record, for all doctors", *alone)
    doctor_ids = [id for (id,) in bench.sql("SELECT id FROM mednet.doctors ORDER BY id")]
    with _a_week_of_answers(bench), api.serving(bench) as server:
        visitors = api.warm_visitors(bench, server)
        with visitors.coming(SOME_FEEDS, 0) as before:
            time.sleep(api.STEP_SECONDS)
        with visitors.coming(SOME_FEEDS, 0) as beside:
            first, *others = _send_all(server, doctor_ids)
        [(items, news)] = bench.sql(RECORDED)
        note = f"{items:,} items, {news:,} of them news; the first call took {first:.0f} s"
        yield Row("POST /v1/digests, for all doctors", first + sum(others), None, alone[0], note)
        yield api.latency(f"  {SOME_FEEDS} feeds a second before it, p99", before.of("feed"))
        yield api.latency("  and meanwhile", beside.of("feed"))
        yield from api.Usage(server).rows()[:2]
        yield Row("  a retry of 1,000", _send_all(server, doctor_ids[:DOCTORS_AT_ONCE])[0])


def _trial(
    bench: Bench, server: Server, arrivals: Arrivals, title: str, body: str, topics: list[str], asker: str
) -> list[float]:
    id = f"asked-{time.time_ns()}"

    def delay(kind: str, cause: Callable[[], object]) -> float:
        started = time.time()
        cause()
        while (kind, id) not in arrivals and time.time() < started + GIVE_UP_SECONDS:
            time.sleep(0.05)
        return arrivals.get((kind, id), [np.inf])[0] - started

    def decline() -> None:
        doctor = arrivals["asked", id][1]["doctor_id"]
        bench.sql(f"INSERT INTO mednet.activity VALUES ('{doctor}', '{id}', 'dismiss', now())")

    question = {"title": title, "body": body, "topics": topics, "author_id": asker}
    delays = [
        delay("asked", lambda: server.call("PUT", f"/v1/questions/{id}", question)),
        delay("ended", decline),
        delay("answered", lambda: server.call("PUT", f"/v1/answers/{id}", {"question_id": id})),
    ]
    time.sleep(api.PROBE_SECONDS)
    return delays


def _send_all(server: Server, doctor_ids: list[str]) -> list[float]:
    """One call after another. Gives the seconds of each."""
    times = []
    with httpx.Client(base_url=f"http://{HOST}:{server.port}", timeout=180, trust_env=False) as client:
        for batch in pages(doctor_ids, DOCTORS_AT_ONCE):
            started, send = time.time(), {"send_id": "benchmark", "doctors": batch, "limit": DIGEST_SIZE}
            client.post("/v1/digests", json=send, headers=server.headers).raise_for_status().json()
            times.append(time.time() - started)
    return times


@contextmanager
def _a_week_of_answers(bench: Bench) -> Iterator[None]:
    bench.sql(f"{FORGET_DIGESTS}; {ANSWER_SOME}")
    try:
        yield
    finally:
        bench.sql(f"{FORGET_DIGESTS}; DELETE FROM mednet.answers WHERE starts_with(id, 'news ')")


@contextmanager
def _receiving() -> Iterator[Arrivals]:
    """A server that is started meanwhile sends its webhooks here."""
    arrivals: Arrivals = {}

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            arrivals.setdefault((body["kind"], body["question_id"]), (time.time(), body))
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer((HOST, 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        os.environ["MEDNET_WEBHOOK_URL"] = f"http://{HOST}:{receiver.server_port}"
        os.environ["MEDNET_WEBHOOK_SECRET"] = b64encode(secrets.token_bytes(32)).decode()
        try:
            yield arrivals
        finally:
            del os.environ["MEDNET_WEBHOOK_URL"]
            receiver.shutdown()
