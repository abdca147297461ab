"""Notifications on their way to a real receiver, and to whoever follows a cursor."""

import json
import subprocess
import threading
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from mednet.serving.mail import webhooks
from mednet.serving.mail.notifications import notifications_after
from mednet.store.monitoring.health import assess
from mednet.store.monitoring.metrics import render_metrics
from mednet.store.servers.programs import postgres_bin
from mednet.store.settings import Settings
from support.health import add_release
from support.homes import run_in_process
from support.rows import insert, sql
from support.waiting import wait_for

KEY = b64encode(b"thirty-two bytes that sign a hook").decode()
SECRET = f"whsec_{KEY}"
PASSWORD, TOKEN = "hunter2", "t0ken"
TITLE = "Sjögren’s: 5 µg, или 症例? 🩺"
ANSWER = "INSERT INTO mednet.answers (id, question_id, created_at) VALUES ('{}', 'q', now())"


class Receiver(ThreadingHTTPServer):
    """Has its port from the start, and refuses connections until it listens."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.status, self.requests, self.accepted, self.is_listening = 204, [], [], False

    def listen(self):
        if not self.is_listening:
            self.server_activate()
            threading.Thread(target=self.serve_forever, args=[0.01]).start()
        self.is_listening = True

    def answers(self, count):
        """The ids of the answers that it was told of, once there are so many."""
        wait_for(lambda: len(self.accepted) >= count)
        return [notification["answer_id"] for notification in self.accepted]

    def settings(self, path="hook"):
        url = f"http://app:{PASSWORD}@127.0.0.1:{self.server_port}/{path}?token={TOKEN}"
        return Settings(webhook_url=url, webhook_secret=SECRET)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers.get("content-length", 0))), self.server.status
        self.server.requests.append((self.path.partition("?")[0], dict(self.headers), body))
        if status == 204:
            self.server.accepted.append(Webhook(SECRET).verify(body, dict(self.headers)))
        self.send_response_only(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()


@pytest.fixture
def receiver(site, monkeypatch):
    for name in ("POLL_SECONDS", "STAND_BY_SECONDS", "FIRST_RETRY_SECONDS", "LONGEST_RETRY_SECONDS"):
        monkeypatch.setattr(webhooks, name, 0.02)
    insert(site, "doctors", [{"id": "asker"}, {"id": "expert"}])
    insert(site, "questions", [{"id": "q", "title": TITLE, "author_id": "asker", "created_at": "2024-01-01"}])
    with Receiver() as receiver:
        yield receiver
        if receiver.is_listening:
            receiver.shutdown()


@contextmanager
def sending(settings):
    """Waits for the sender's end, so that it cannot outlive its test."""
    before = set(threading.enumerate())
    with ExitStack() as at_the_end, webhooks.sending_webhooks(settings):
        [sender] = (each for each in set(threading.enumerate()) - before if each.name == "webhooks")
        at_the_end.callback(sender.join)
        yield


def answer(site, *ids):
    for id in ids:
        sql(site, ANSWER.format(id))


def poll(site, after="0"):
    with site.engine.begin() as connection:
        return notifications_after(connection, int(after), 100)


def await_notes(site):
    """The sender notes a delivery after the receiver has it."""
    wait_for(
        lambda: sql(
            site, "SELECT FROM mednet.outbox, mednet.notifications HAVING max(position) = max(delivered)"
        )
    )


def await_failure(site):
    wait_for(lambda: sql(site, "SELECT FROM mednet.outbox WHERE failure IS NOT NULL"))


def gauges(settings):
    lines = render_metrics(assess(settings)).decode().splitlines()
    found = (
        line.removeprefix("mednet_webhook_").split() for line in lines if line.startswith("mednet_webhook_")
    )
    return {name: float(value) for name, value in found}


def test_the_standards_library_verifies_each_kind_and_polling_gives_the_same(site, receiver):
    receiver.listen()
    with sending(receiver.settings()):
        insert(
            site,
            "routes",
            [{"question_id": "q", "doctor_id": "expert", "expires_at": "2999-01-01", "reason": "editor"}],
        )
        answer(site, "a1")
        sql(site, "UPDATE mednet.routes SET outcome = 'answered_by_other', ended_at = now()")
        receiver.answers(3)

    told = [(each["kind"], each["doctor_id"], each["title"]) for each in receiver.accepted]
    assert told == [("asked", "expert", TITLE), ("answered", "asker", TITLE), ("ended", "expert", TITLE)]
    assert receiver.accepted == [each.model_dump(mode="json") for each in poll(site)]
    _, headers, body = receiver.requests[0]
    assert headers["webhook-id"] == receiver.accepted[0]["id"]
    assert headers["Authorization"] == f"Basic {b64encode(f'app:{PASSWORD}'.encode()).decode()}"
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"expert", b"others"), headers)


@pytest.mark.parametrize(("status", "cause"), [(500, "status 500"), (307, "status 307"), (None, "refused")])
def test_a_failing_receiver_holds_the_order_and_shows_until_it_recovers(
    site, receiver, mednet, caplog, status, cause
):
    add_release(site)
    answer(site, "a1", "a2", "a3")
    if status:
        receiver.status = status
        receiver.listen()
    with sending(receiver.settings()):
        await_failure(site)
        wait_for(lambda: len(receiver.requests) > 1 or not status)
        assert {(path, json.loads(body)["answer_id"]) for path, _, body in receiver.requests} <= {
            ("/hook", "a1")
        }

        shown = mednet("status", code=1).stdout  # which lacks the webhook's settings
        assert "failing, 3 waiting" in shown and cause in shown
        wait_for(lambda: cause in caplog.text)
        assert not any(hidden in shown + caplog.text for hidden in (PASSWORD, TOKEN, KEY))
        assert gauges(site.settings).items() >= {"failing": 1, "waiting": 3}.items()

        receiver.status = 204
        receiver.listen()
        assert receiver.answers(3) == ["a1", "a2", "a3"]
        await_notes(site)
    assert "working, 0 waiting" in mednet("status").stdout
    assert gauges(site.settings) == {"failing": 0, "waiting": 0, "lag_seconds": 0}


def test_a_host_that_cannot_be_spelt_shows_as_a_failure(site, receiver):
    answer(site, "a1")
    with sending(Settings(webhook_url=f"http://.localhost:{receiver.server_port}", webhook_secret=SECRET)):
        await_failure(site)
    assert gauges(site.settings)["failing"]


def test_what_has_waited_for_days_shows_and_is_delivered_with_a_fresh_signature(site, receiver):
    answer(site, "a1", "a2")
    sql(site, "UPDATE mednet.notifications SET created_at = now() - interval '3 days'")
    sql(
        site, "INSERT INTO mednet.outbox (tried_at) VALUES (now() - interval '3 days') ON CONFLICT DO NOTHING"
    )
    assert assess(site.settings).webhook is None  # a site that only polls
    assert any("have waited for 3 days" in line for line in assess(receiver.settings()).problems)

    receiver.status = 503
    receiver.listen()
    with sending(receiver.settings()):
        wait_for(lambda: len(receiver.requests) > 10)
        receiver.status = 204
        assert receiver.answers(2) == ["a1", "a2"]


def test_a_failure_ends_when_nothing_is_left_to_tell(site, receiver):
    answer(site, "a1")
    with sending(receiver.settings()):
        await_failure(site)
        sql(site, "DELETE FROM mednet.answers")
        await_notes(site)
    assert gauges(site.settings) == {"failing": 0, "waiting": 0, "lag_seconds": 0}


def test_one_of_two_senders_sends_and_the_other_takes_over(site, receiver):
    receiver.listen()
    with ExitStack() as first:
        first.enter_context(sending(receiver.settings("first")))
        answer(site, "a0")
        receiver.answers(1)
        with sending(receiver.settings("second")):
            for number in range(1, 5):
                answer(site, f"a{number}")
                receiver.answers(number + 1)
            first.close()
            answer(site, "a5")
            assert receiver.answers(6) == [f"a{number}" for number in range(6)]
    assert [path for path, *_ in receiver.requests] == ["/first"] * 5 + ["/second"]


def test_a_late_commit_is_not_skipped_and_a_rollback_is_not_told(site, receiver):
    receiver.listen()
    with sending(receiver.settings()), site.connect() as late, site.connect() as undone:
        late.execute(ANSWER.format("late"))
        undone.execute(ANSWER.format("undone"))
        answer(site, "prompt")
        assert receiver.answers(1) == ["prompt"]
        [seen] = poll(site)
        undone.rollback()
        late.commit()
        assert [each.answer_id for each in poll(site, seen.id)] == ["late"]
        assert receiver.answers(2) == ["prompt", "late"]


def test_an_old_cursor_and_the_webhook_miss_nothing_after_a_restore(site, receiver):
    def run(program, *options, **more):
        command = [postgres_bin() / program, f"--dbname={site.postgres_url}", *options]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, **more).stdout

    receiver.listen()
    with sending(receiver.settings()):
        answer(site, "kept")
        await_notes(site)
        dump = run("pg_dump", "--schema=mednet")
        answer(site, "lost1", "lost2")
        receiver.answers(3)
    cursor = poll(site)[-1].id

    drop = "--command=DROP SCHEMA mednet CASCADE"
    run("psql", "--single-transaction", "--set=ON_ERROR_STOP=1", drop, "--file=-", input=dump)
    answer(site, "new")

    [new] = poll(site, cursor)
    assert new.answer_id == "new"
    with sending(receiver.settings()):
        assert receiver.answers(4) == ["kept", "lost1", "lost2", "new"]
    assert receiver.accepted[-1]["id"] == new.id


@pytest.mark.parametrize(
    ("url", "secret", "at_fault"),
    [
        (f"app:{PASSWORD}@127.0.0.1/hook", SECRET, "URL"),
        (f"ftp://app:{PASSWORD}@127.0.0.1/hook", SECRET, "URL"),
        (f"http://app:{PASSWORD}@127.0.0.1:99999/hook", SECRET, "URL"),
        (f"http://app:{PASSWORD}@127.0.0.1/hook", "", "SECRET"),
        (f"http://app:{PASSWORD}@127.0.0.1/hook", "whsec_c2hvcnQ=", "SECRET"),
        (f"http://app:{PASSWORD}@127.0.0.1/hook", "a passphrase that is long, but not base64", "SECRET"),
        (f"http://app:{PASSWORD}@127.0.0.1/hook", f"{SECRET}é", "SECRET"),
    ],
)
def test_a_bad_setting_is_one_line_without_its_value(monkeypatch, url, secret, at_fault):
    monkeypatch.setenv("MEDNET_WEBHOOK_URL", url)
    monkeypatch.setenv("MEDNET_WEBHOOK_SECRET", secret)
    [line] = run_in_process("status", code=1).stderr.splitlines()
    assert f"MEDNET_WEBHOOK_{at_fault} is not valid" in line
    assert PASSWORD not in line and (secret.removeprefix("whsec_") or KEY) not in line
