"""`mednet serve` as a process, and apps that call it at their own pace, however slowly it answers."""

import http.client
import json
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
from typing import Any, NamedTuple
from urllib.parse import quote

from mednet.store.keys import add_key
from mednet.store.site import Site

from .measuring import MEDNET
from .traffic import ANSWERS, FROM_FEED, NOW, QUESTIONS, READERS

CONNECTIONS = 400
READY_SECONDS, REPLY_SECONDS = 1800, 10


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
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._key, self._local = add_key(site, f"benchmark {time.time_ns()}", "app"), threading.local()

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.process.terminate()
        self.process.wait()

    def start(self) -> None:
        self.process = subprocess.Popen([*MEDNET, "serve", "--host", "127.0.0.1", "--port", str(self.port)])
        deadline = time.monotonic() + READY_SECONDS
        while self.call("GET", "/readyz")[0] != 200:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise SystemExit("`mednet serve` is not ready; has the stage `refresh` run on this home?")
            time.sleep(0.2)
        self._local.connection.close()  # the server would, if it stood idle for long

    def call(self, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection("127.0.0.1", self.port, REPLY_SECONDS)
        connection = self._local.connection
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        try:
            connection.request(method, path, body and json.dumps(body).encode(), headers)
            reply = connection.getresponse()
            content = reply.read()
        except (OSError, http.client.HTTPException):
            connection.close()
            return 0, None
        return reply.status, json.loads(content) if content.startswith(b"{") else None


@dataclass
class Rates:
    """A second's worth. Arrivals are random, as those of independent visitors are."""

    feeds: float
    events: float
    calls: list[Call] = field(default_factory=list)

    def of(self, kind: str) -> list[Call]:
        return [call for call in self.calls if call.kind == kind]


class Visitors:
    """Recent readers, in proportion to their reading, who go on in the site's own time."""

    def __init__(self, site: Site, server: Server, seed: int) -> None:
        self._server, self._draws, self._pool = server, random.Random(seed), ThreadPoolExecutor(CONNECTIONS)
        with site.connect() as connection:
            [(self._site_start,)] = connection.execute(NOW).fetchall()
            self._readers = [id for (id,) in connection.execute(READERS.encode())]
            self._questions = [id for (id,) in connection.execute(QUESTIONS)]
        self._started, self._last_page = time.monotonic(), None

    @contextmanager
    def coming(self, feeds: float, events: float) -> Iterator[Rates]:
        """Its calls are whole once the block has ended."""
        rates, stop = Rates(feeds, events), threading.Event()
        sender = threading.Thread(target=self._send, args=(rates, stop))
        sender.start()
        try:
            yield rates
        finally:
            stop.set()
            sender.join()

    def feed(self, doctor: str, due: float | None = None, query: str = "") -> Call:
        call = self._call(
            "feed", due, "GET", f"/v1/doctors/{quote(doctor, safe='')}/feed{query}", sent=doctor
        )
        if call.status == 200 and call.reply["items"]:
            self._last_page = doctor, call.reply
        return call

    def view(self, doctor: str, question: str, due: float | None = None, **more: str) -> Call:
        event = {
            "doctor_id": doctor,
            "question_id": question,
            "kind": "view",
            "occurred_at": self._now(),
            **more,
        }
        return self._call("event", due, "POST", "/v1/events", [event], sent=event)

    def ask(self, title: str) -> Call:
        id = f"asked-{time.time_ns()}"
        call = self._call(
            "question", None, "PUT", f"/v1/questions/{id}", {"title": title, "created_at": self._now()}, id
        )
        self._questions += [id] * (call.status == 200)
        return call

    def anyone(self) -> str:
        return self._draws.choice(self._readers)

    def _send(self, rates: Rates, stop: threading.Event) -> None:
        due, total, sent = time.time(), rates.feeds + rates.events, []
        while not stop.wait((due := due + self._draws.expovariate(total)) - time.time()):
            if self._draws.random() * total < rates.feeds:
                sent.append(self._pool.submit(self.feed, self.anyone(), due))
            else:
                sent.append(self._pool.submit(self._act, due))
        rates.calls += [future.result() for future in sent]

    def _act(self, due: float) -> Call:
        draws, more = self._draws, {"kind": "answer"} if self._draws.random() < ANSWERS else {}
        if self._last_page and draws.random() < FROM_FEED:
            doctor, page = self._last_page
            return self.view(
                doctor, draws.choice(page["items"])["id"], due, request_id=page["request_id"], **more
            )
        return self.view(
            self.anyone(), self._questions[-int(len(self._questions) ** draws.random())], due, **more
        )

    def _call(
        self, kind: str, due: float | None, method: str, path: str, body: Any = None, sent: Any = None
    ) -> Call:
        due = due or time.time()
        status, reply = self._server.call(method, path, body)
        if kind == "feed" and status == 200:  # thousands of whole pages would keep the collector busy
            reply["items"] = [{"id": item["id"]} for item in reply["items"][:3]]
        return Call(kind, due, time.time(), status, sent, reply)

    def _now(self) -> str:
        return (self._site_start + timedelta(seconds=time.monotonic() - self._started)).isoformat()
