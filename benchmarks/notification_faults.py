"""SIGKILL to the server, the scheduler, Postgres and the webhook's receiver, under concurrent writers.

    python benchmarks/notification_faults.py [--notifications 10000] [--rounds 4] [--seed 0]

Then the runbook's backup and restore. It runs on servers of its own, and exits 1 unless what the writers
did, and nothing else, arrives in one order both by polling and by webhook.
"""

import argparse
import json
import os
import random
import re
import shlex
import socket
import subprocess
import sys
import time
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, pairwise
from pathlib import Path
from signal import SIGKILL
from threading import Event, Thread
from typing import Any, LiteralString, NamedTuple

import psutil
import psycopg
from live_site import FORKS, fill, succeeds, temporary_site
from stages.client import HOST, NO_REPLY
from stages.measuring import MEDNET
from stages.visitors import Server
from standardwebhooks import Webhook, WebhookVerificationError

from mednet.store.failures import is_outage
from mednet.store.servers import start_servers
from mednet.store.servers.control import local_servers
from mednet.store.servers.process import end
from mednet.store.servers.programs import postgres_bin
from mednet.store.site import Site

RUNBOOK = Path(__file__).resolve().parents[1] / "docs/runbook.md"
FAULTS = ("kill server", "kill scheduler", "kill postgres", "kill receiver", "fail receiver")
WRITERS = ("http", "http", "http", "answers", "answers", "activity")  # how each writes its answers
DOCTORS = [f"member-{number}" for number in range(200)]
HELD_SHARE, UNDONE_SHARE = 0.1, 0.1  # of the transactions in SQL
PATIENCE_SECONDS = 90  # longer than the webhook's longest wait, and than a minute between syncs
# A cheap model. It asks nobody, so every notification is a writer's doing.
SETTINGS = {
    "MEDNET_MODEL": "item-knn",
    "MEDNET_TEXT_ENCODER": "tfidf",
    "MEDNET_EXPERTS_PER_QUESTION": "0",
    "MEDNET_SCHEDULE_REFRESH": "off",
    "MEDNET_MONITOR_HOST": HOST,
    "MEDNET_MONITOR_PORT": "0",
    "MEDNET_RETRY_SECONDS": "2",
}
ANSWER: dict[str, LiteralString] = {
    "answers": """INSERT INTO mednet.answers (id, question_id, doctor_id, created_at)
                  VALUES (%(id)s, %(question_id)s, %(doctor_id)s, %(at)s) ON CONFLICT DO NOTHING""",
    "activity": """INSERT INTO mednet.activity (question_id, doctor_id, kind, occurred_at)
                   VALUES (%(question_id)s, %(doctor_id)s, 'answer', %(at)s) ON CONFLICT DO NOTHING""",
}

Notification = dict[str, Any]


class News(NamedTuple):
    """What a writer knows of a notification that it has caused."""

    kind: str
    doctor_id: str
    question_id: str
    outcome: str | None = None
    answer_id: str | None = None

    @classmethod
    def of(cls, notification: Notification) -> "News":
        return cls(*(notification[field] for field in cls._fields))


class Writers:
    """Each takes one question after another to its answer, and repeats a write until it is acknowledged."""

    def __init__(self, site: Site, server: Server, seed: int) -> None:
        self._site, self._server, self._seed, self._numbers = site, server, seed, count()
        self.expected, self.happenings = list[News](), list[str]()

    @contextmanager
    def writing(self, notifications: int) -> Iterator[None]:
        """Until the block has ended, and they have caused that many more."""
        enough, has_ended = len(self.expected) + notifications, Event()

        def write(way: str) -> None:
            while not has_ended.is_set() or len(self.expected) < enough:
                self.expected.extend(self._question(next(self._numbers), way))

        with ThreadPoolExecutor(len(WRITERS)) as pool:
            results = pool.map(write, WRITERS)
            try:
                yield
            finally:
                has_ended.set()
            list(results)

    def _question(self, number: int, way: str) -> list[News]:
        draws, id = random.Random(f"{self._seed} {number}"), f"case-{number}"
        author, spared, answerer, late, regretful, *savers = draws.sample(DOCTORS, 7)
        self._call("PUT", f"/questions/{id}", {"title": f"Sjögren, 5 µg: 症例 {number}", "author_id": author})
        self._call("POST", "/events", [{"doctor_id": d, "question_id": id, "kind": "save"} for d in savers])
        outcomes = {spared: "withdrawn", answerer: "answered", late: "answered_by_other"}
        for doctor in outcomes:
            self._call("POST", f"/questions/{id}/routes", {"doctor_id": doctor})
        self._call("DELETE", f"/questions/{id}/routes/{spared}")
        answer = {"id": f"answer-{number}", "question_id": id, "doctor_id": answerer}
        if way == "http":
            self._call("PUT", f"/answers/{answer['id']}", answer)
        else:  # the requests then end in the scheduler's follower
            if draws.random() < UNDONE_SHARE:
                self._insert(way, answer | {"id": "undone", "doctor_id": regretful}, 0.5, is_undone=True)
            self._insert(way, answer, draws.uniform(1, 4) if draws.random() < HELD_SHARE else 0)
        answer_id = None if way == "activity" else answer["id"]
        return [
            *(News("asked", doctor, id) for doctor in outcomes),
            *(News("ended", doctor, id, outcome) for doctor, outcome in outcomes.items()),
            *(News("answered", doctor, id, None, answer_id) for doctor in (author, *savers)),
        ]

    def _call(self, method: str, path: str, body: Any = None) -> None:
        for _ in self._attempts():
            status, reply = self._server.call(method, f"/v1{path}", body)
            if status not in (NO_REPLY, 429, 503):
                assert status in (200, 204), f"{method} {path} gave {status}: {reply}"
                return

    def _insert(self, table: str, answer: dict[str, str], seconds: float, is_undone: bool = False) -> None:
        row = {**answer, "at": datetime.now(UTC)}
        for _ in self._attempts():
            try:
                with self._site.connect() as connection, connection.transaction(force_rollback=is_undone):
                    connection.execute(ANSWER[table], row)
                    time.sleep(seconds)
                break
            except psycopg.Error as error:
                if not is_outage(error):
                    raise
        if seconds:
            self.happenings.append("rollbacks" if is_undone else "late commits")

    def _attempts(self) -> Iterator[None]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        yield
        self.happenings.append("repeated writes")
        while time.monotonic() < deadline:
            time.sleep(0.2)
            yield
        raise TimeoutError("A write was never acknowledged")


class Poller(Thread):
    """An app that follows `next_cursor`, and knows nothing of faults or restores."""

    def __init__(self, server: Server) -> None:
        super().__init__(daemon=True)
        self._server, self.arrivals = server, list[Notification]()
        self.start()

    def run(self) -> None:
        cursor = ""
        while True:
            status, page = self._server.call("GET", f"/v1/notifications?after={cursor}")
            if status == 200:
                self.arrivals.extend(page["items"])
                cursor = page["next_cursor"]
            time.sleep(0.1)


class Receiver:
    """The site's app, in a process of its own. It answers 500 while the file `failing` exists."""

    def __init__(self, folder: Path) -> None:
        with socket.create_server((HOST, 0)) as free:
            self.port = free.getsockname()[1]
        self.secret = f"whsec_{b64encode(os.urandom(32)).decode()}"
        self._log, self.failing = folder / "received.jsonl", folder / "failing"
        self._log.touch()

    def start(self) -> None:
        self.process = FORKS.Process(target=_receive, args=(self.port, self.secret, self._log, self.failing))
        self.process.start()

    def arrivals(self) -> list[Notification | None]:
        """None for one whose signature was wrong."""
        *whole_lines, _ = self._log.read_text().split("\n")
        return [json.loads(line) for line in whole_lines]


def _receive(port: int, secret: str, log: Path, failing: Path) -> None:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(length := int(self.headers["content-length"]))
            if len(body) < length:  # its sender was killed
                return
            self.send_response_only(500 if failing.exists() else self._store(body))
            self.send_header("content-length", "0")
            self.end_headers()

        def _store(self, body: bytes) -> int:
            notification = None
            with suppress(WebhookVerificationError):
                notification = Webhook(secret).verify(body, dict(self.headers))
            with log.open("ab", buffering=0) as file:
                file.write(f"{json.dumps(notification)}\n".encode())
                os.fsync(file.fileno())
            return 200

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

    ThreadingHTTPServer((HOST, port), Handler).serve_forever()


class Scheduler:
    def start(self) -> None:
        self.process = subprocess.Popen([*MEDNET, "schedule"])


def kill(part: Server | Scheduler | Receiver) -> None:
    """With its children, as the end of a container does."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(part.process.pid)
        for process in (parent, *parent.children(recursive=True)):
            end(process, SIGKILL)


class Trial:
    def __init__(self, site: Site, seed: int, at_the_end: ExitStack) -> None:
        self._site, self._draws = site, random.Random(seed)
        self._receiver, self._server, self._scheduler = Receiver(site.home), Server(site), Scheduler()
        os.environ["MEDNET_WEBHOOK_URL"] = f"http://{HOST}:{self._receiver.port}/"
        os.environ["MEDNET_WEBHOOK_SECRET"] = self._receiver.secret
        self._parts = {"receiver": self._receiver, "server": self._server, "scheduler": self._scheduler}
        for part in self._parts.values():
            part.start()
            at_the_end.callback(kill, part)
        self.writers, self._poller = Writers(site, self._server, seed), Poller(self._server)

    def inflict(self, faults: tuple[str, ...]) -> None:
        for fault in self._draws.sample(faults, len(faults)):
            time.sleep(self._draws.uniform(2, 6))
            with self._suffering(*fault.split()):
                time.sleep(self._draws.uniform(0.5, 3))

    @contextmanager
    def _suffering(self, act: str, victim: str) -> Iterator[None]:
        if act == "fail":
            self._receiver.failing.touch()
            yield
            self._receiver.failing.unlink()
        elif victim == "postgres":
            postgres = local_servers(self._site)[victim].process()
            assert postgres
            end(postgres, SIGKILL)
            yield
            start_servers(self._site)
        else:
            kill(self._parts[victim])
            yield
            self._parts[victim].start()

    @contextmanager
    def undone_by_a_restore(self) -> Iterator[None]:
        section = RUNBOOK.read_text(encoding="utf-8").partition("## Backup and restore")[2]
        dump, restore, *_ = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
        self._shell(dump)
        yield
        with self._suffering("kill", "scheduler"), self._suffering("kill", "server"):
            self._shell(restore)

    def _shell(self, commands: str) -> None:
        variables = dict.fromkeys(("OLD_URL", "NEW_URL"), self._site.postgres_url)
        variables["PATH"] = f"{postgres_bin()}:{os.environ['PATH']}"
        script = f'mednet() {{ {shlex.join(MEDNET)} "$@"; }}\n{commands}'
        ran = subprocess.run(
            ["bash", "-c", script], env=os.environ | variables, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr

    def check(self, stage: str) -> None:
        """Prints the totals so far, and exits on a violation."""
        expected, polled = Counter(self.writers.expected), self._poller.arrivals
        _await(lambda: len(polled) + len(_firsts(self._receiver.arrivals())), 2 * expected.total())
        received = self._receiver.arrivals()
        pushed = _firsts(received)
        violations = {
            **{f"polled, {name}": number for name, number in _violations(polled, expected).items()},
            **{f"webhook, {name}": number for name, number in _violations(pushed, expected).items()},
            "wrong signatures": received.count(None),
            "differing between the two ways": sum(a != b for a, b in zip(polled, pushed, strict=False)),
        }
        found = {name: number for name, number in violations.items() if number}
        print(f"{stage}\n  expected    {_listed(Counter(news.kind for news in expected))}")
        print(f"  writers     {_listed(Counter(self.writers.happenings))}")
        print(f"  polled      {len(polled):,}")
        print(f"  by webhook  {len(pushed):,}, and {len(received) - len(pushed):,} repeats")
        print(f"  violations  {_listed(found)}", flush=True)
        if found:
            sys.exit(1)


def _await(arrived: Callable[[], int], enough: int) -> None:
    """Or until nothing more comes."""
    last, since = -1, time.monotonic()
    while last < enough and time.monotonic() < since + PATIENCE_SECONDS:
        if (now := arrived()) > last:
            last, since = now, time.monotonic()
        time.sleep(1)


def _firsts(received: list[Notification | None]) -> list[Notification]:
    firsts = dict[str, Notification]()
    for notification in filter(None, received):
        firsts.setdefault(notification["id"], notification)
    return list(firsts.values())


def _violations(arrivals: list[Notification], expected: Counter[News]) -> dict[str, int]:
    told = [News.of(notification) for notification in arrivals]
    places = {news: place for place, news in enumerate(told)}
    return {
        "missing": (expected - Counter(told)).total(),
        "repeated or never committed": (Counter(told) - expected).total(),
        "out of order": sum(int(a["id"]) >= int(b["id"]) for a, b in pairwise(arrivals)),
        "ended before asked": sum(
            places.get(News("asked", news.doctor_id, news.question_id), -1) > place
            for news, place in places.items()
            if news.kind == "ended"
        ),
    }


def _listed(counts: dict[str, int]) -> str:
    return "; ".join(f"{number:,} {name}" for name, number in sorted(counts.items())) or "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--notifications", type=int, default=10_000, help="at least, under the faults")
    parser.add_argument("--rounds", type=int, default=4, help="of each fault")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ.update(SETTINGS)
    with temporary_site() as site, ExitStack() as at_the_end:
        fill(site, 0.001, options.seed)
        with site.connect() as connection:
            connection.execute("INSERT INTO mednet.doctors (id) SELECT unnest(%s::text[])", [DOCTORS])
        assert succeeds("refresh")
        trial, few = Trial(site, options.seed, at_the_end), options.notifications // 20
        with trial.writers.writing(options.notifications):
            trial.inflict(FAULTS * options.rounds)
        trial.check(f"After {options.rounds} of each: {', '.join(FAULTS)}")
        with trial.undone_by_a_restore():
            with trial.writers.writing(few):
                pass
            trial.check("After a dump, and more writes")
        with trial.writers.writing(few):
            pass
        trial.check("After its restore, and more writes")


if __name__ == "__main__":
    main()
