"""`mednet serve` as a process, and apps that call it at their own pace, however slowly it answers."""

import csv
import random
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from mednet.etl.synthetic.vocabulary import CONDITIONS
from mednet.store.site import Site

from .client import HOST, Client
from .measuring import MEDNET
from .traffic import ANSWERS, FROM_FEED, NOW, QUESTIONS, READERS

READY_SECONDS = 1800


class Request(NamedTuple):
    """`sent` is what a later check needs to know of it."""

    kind: str
    method: str
    path: str
    body: Any
    sent: Any


class Call(NamedTuple):
    """`due` is when it should have been sent, from which its time counts. No reply is status 0."""

    kind: str
    due: float
    ended: float
    status: int
    sent: Any
    reply: Any

    @property
    def seconds(self) -> float:
        return self.ended - self.due


class Server:
    """On a free port of loopback, which it keeps when it is started again."""

    def __init__(self, site: Site) -> None:
        with socket.create_server((HOST, 0)) as free:
            self.port = free.getsockname()[1]
        self._home = site.home
        words = ["keys", "add", f"benchmark {time.time_ns()}", "--role", "app"]
        key = subprocess.check_output([*MEDNET, *words], text=True).strip()
        self.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.process.terminate()
        self.process.wait()

    def start(self) -> None:
        self.process = subprocess.Popen([*MEDNET, "serve", "--host", HOST, "--port", str(self.port)])
        deadline = time.monotonic() + READY_SECONDS
        while self.call("GET", "/readyz")[0] != 200:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise SystemExit(f"`mednet serve` is not ready; has the stage `refresh` run on {self._home}?")
            time.sleep(0.2)

    def client(self) -> Client:
        return Client(self.port, self.headers)

    def call(self, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        replies = list[tuple[int, Any]]()
        with self.client() as client:
            client.send(method, path, body, lambda status, reply: replies.append((status, reply)))
        return replies[0]


@dataclass
class Rates:
    """A second's worth. Arrivals are random, as those of independent visitors are."""

    feeds: float
    events: float
    calls: list[Call] = field(default_factory=list)
    searches: float = 0

    def of(self, kind: str) -> list[Call]:
        return [call for call in self.calls if call.kind == kind]


class Visitors:
    """Recent readers, in proportion to their reading, who go on in the site's own time."""

    def __init__(self, site: Site, server: Server, seed: int) -> None:
        self._server = server
        self._draws = random.Random(seed)
        with site.connect() as connection:
            [(self._site_start,)] = connection.execute(NOW).fetchall()
            self._readers = [id for (id,) in connection.execute(READERS.encode())]
            self._questions = [id for (id,) in connection.execute(QUESTIONS)]
        self._searches = searches(seed)
        self._started = time.monotonic()
        self._last_page: Call | None = None

    @contextmanager
    def coming(self, feeds: float, events: float, searches: float = 0) -> Iterator[Rates]:
        """Its calls are whole once the block has ended."""
        rates = Rates(feeds, events, searches=searches)
        stop = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            sender = pool.submit(self._keep_sending, rates, stop)
            try:
                yield rates
            finally:
                stop.set()
            sender.result()
        rates.calls.sort(key=lambda call: call.due)

    def feed(self, doctor: str, query: str = "") -> Call:
        return self._call(_feed(doctor, query))

    def feeds_in_turn(self, seconds: float) -> list[Call]:
        """Each is asked for when the last has come, on one connection."""
        calls, deadline = list[Call](), time.time() + seconds
        with self._server.client() as client:
            while time.time() < deadline:
                self._send(client, _feed(self.anyone()), time.time(), calls)
                client.receive_all()
        return calls

    def view(self, doctor: str, question: str) -> Call:
        return self._call(self._event(doctor, question, "view"))

    def ask(self, title: str, body: str, topics: list[str]) -> Call:
        id = f"asked-{time.time_ns()}"
        question = {"title": title, "body": body, "topics": topics, "created_at": self._now()}
        call = self._call(Request("question", "PUT", f"/v1/questions/{id}", question, id))
        if call.status == 200:
            self._questions.append(id)
        return call

    def anyone(self) -> str:
        return self._draws.choice(self._readers)

    def _keep_sending(self, rates: Rates, stop: threading.Event) -> None:
        kinds = self._any_feed, self._any_event, self._any_search
        weights = rates.feeds, rates.events, rates.searches
        due = time.time()
        with self._server.client() as client:
            while not stop.is_set():
                due += self._draws.expovariate(sum(weights))
                [request] = self._draws.choices(kinds, weights)
                client.receive_until(due)
                self._send(client, request(), due, rates.calls)

    def _any_feed(self) -> Request:
        return _feed(self.anyone())

    def _any_search(self) -> Request:
        words = self._draws.choice(self._searches)
        return Request("search", "GET", f"/v1/search?q={quote(words)}", None, words)

    def _any_event(self) -> Request:
        draws, page = self._draws, self._last_page
        kind = "answer" if draws.random() < ANSWERS else "view"
        if page and draws.random() < FROM_FEED:
            question = draws.choice(page.reply["items"])["id"]
            return self._event(page.sent, question, kind, request_id=page.reply["request_id"])
        question = self._questions[-int(len(self._questions) ** draws.random())]
        return self._event(self.anyone(), question, kind)

    def _event(self, doctor: str, question: str, kind: str, **more: str) -> Request:
        event = {"doctor_id": doctor, "question_id": question, "kind": kind, "occurred_at": self._now()}
        event |= more
        return Request("event", "POST", "/v1/events", [event], event)

    def _call(self, request: Request) -> Call:
        calls = list[Call]()
        with self._server.client() as client:
            self._send(client, request, time.time(), calls)
        return calls[0]

    def _send(self, client: Client, request: Request, due: float, calls: list[Call]) -> None:
        def record(status: int, reply: Any) -> None:
            call = Call(request.kind, due, time.time(), status, request.sent, reply)
            calls.append(call)
            if request.kind == "feed" and status == 200 and reply["items"]:
                # Thousands of whole pages would keep the garbage collector busy.
                reply["items"] = [{"id": item["id"]} for item in reply["items"][:3]]
                self._last_page = call

        client.send(request.method, request.path, request.body, record)

    def _now(self) -> str:
        return (self._site_start + timedelta(seconds=time.monotonic() - self._started)).isoformat()


def searches(seed: int) -> list[str]:
    """Specialists' shorthand, and as many in the generated site's own words, which match far more."""
    with Path(__file__).parents[1].joinpath("shorthand.csv").open(encoding="utf-8") as rows:
        shorthand = [row["query"] for row in csv.DictReader(rows)]
    draws = random.Random(seed)
    forms = "{condition}", "{treatment} {condition}", "{treatment} or {other} for {condition} after {test}"
    fillers = (draws.choice(CONDITIONS).words(draws.randrange(2**31)) for _ in shorthand)
    return shorthand + [draws.choice(forms).format_map(words) for words in fillers]


def _feed(doctor: str, query: str = "") -> Request:
    return Request("feed", "GET", f"/v1/doctors/{quote(doctor, safe='')}/feed{query}", None, doctor)
