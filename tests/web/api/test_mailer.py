"""The example app, as a site would run it."""

import email
import email.policy
import json
import os
import re
import runpy
import subprocess
import sys
from base64 import b64encode
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import httpx
import lxml.html
import pytest
from standardwebhooks import Webhook

from mednet.serving.mail.webhooks import sending_webhooks
from mednet.store.settings import Settings
from support.rows import sql
from support.waiting import wait_for

MAILER = Path(__file__).parents[3] / "examples/mailer.py"
SECRET, OTHER_SECRET = (f"whsec_{b64encode(letter * 32).decode()}" for letter in (b"a", b"b"))
TITLE = "=1+1 <script>alert(1)</script>\nBcc: a@example.org =?utf-8?q?=0ABcc:_b@example.org?= µg?"
QUESTION, LINK = "mailer/../1 #?", "https://example.org/questions/mailer%2F..%2F1%20%23%3F"


@pytest.fixture
def receiver(live, tmp_path):
    """The URL at which the app listens."""
    command, log = [sys.executable, MAILER, "listen", "--port", "0"], tmp_path / "log"
    variables = os.environ | {"MEDNET_WEBHOOK_SECRET": SECRET}
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=output, stderr=output) as process,
    ):
        try:
            yield wait_for(lambda: re.search(r"http://[\d.:]+", log.read_text()))[0]
        finally:
            process.kill()
    sql(live, "UPDATE mednet.outbox SET tried_at = NULL")  # or later checks of health would expect a sender
    assert "Traceback" not in log.read_text(), log.read_text()


def outbox(folder):
    """A file that was written again has another time."""
    return {path: path.stat().st_mtime_ns for path in sorted(folder.glob("outbox/*.eml"))}


def read(path):
    """The address, the subject and the first link, of a message that has kept the title as text."""
    message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
    page = lxml.html.fromstring(message.get_body(["html"]).get_content())
    assert "Bcc" not in message and not page.xpath("//script")
    assert TITLE in page.text_content() and TITLE in message.get_body(["plain"]).get_content()
    return message["To"], message["Subject"], page.xpath("//a/@href")[0]


def test_it_mails_each_request_answer_and_digest_once(api, receiver, tmp_path):
    asker, expert, unlisted = (f"../mailer/{name}" for name in ("asker", "expert", "unlisted"))
    rows = f"doctor_id,email\n{asker},asker@example.org\n{expert},expert@example.org\nnobody,no@example.org\n"
    (tmp_path / "addresses.csv").write_text(rows, encoding="utf-8-sig")
    for doctor in asker, expert, unlisted:
        api.call("PUT", "doctors", doctor, json={})
    api.call("PUT", "questions", QUESTION, json={"title": TITLE, "author_id": asker})
    for doctor in unlisted, expert:
        api.call("POST", "questions", QUESTION, "routes", json={"doctor_id": doctor})
    api.call("PUT", "answers", QUESTION, json={"question_id": QUESTION, "doctor_id": expert})

    with sending_webhooks(Settings(webhook_url=receiver, webhook_secret=SECRET)):
        wait_for(lambda: len(outbox(tmp_path)) >= 2)

    request, answer = sent = outbox(tmp_path)
    line = " ".join(TITLE.replace("=?", "= ?").split())
    assert read(request) == ("expert@example.org", f"Can you answer? {line}", LINK)
    assert read(answer) == ("asker@example.org", f"New answer: {line}", LINK)

    def post(notification, secret):
        id, body, now = notification["id"], json.dumps(notification), datetime.now(UTC)
        headers = {"webhook-id": id, "webhook-timestamp": str(int(now.timestamp()))}
        headers["webhook-signature"] = Webhook(secret).sign(id, now, body)
        return httpx.post(receiver, content=body, headers=headers, trust_env=False).status_code

    repeat, *later = api.call("GET", "notifications", after=int(request.stem) - 1)["items"]
    assert {post(each, SECRET) for each in (repeat, *later)} == {204}
    assert (
        post(repeat | {"id": "1"}, OTHER_SECRET) == httpx.post(receiver, trust_env=False).status_code == 401
    )
    assert outbox(tmp_path) == sent

    def send_digests():
        command = [sys.executable, MAILER, "digest", "--api", str(api.base_url)]
        variables = os.environ | {"KEY": api.key, "no_proxy": "127.0.0.1"}
        subprocess.run(command, cwd=tmp_path, env=variables, check=True)
        return outbox(tmp_path)

    digests = send_digests().keys() - sent.keys()
    [own] = (path for path in digests if b"To: asker@" in path.read_bytes())
    assert len(digests) == 2 and re.fullmatch(rf"{re.escape(LINK)}\?request_id=\w+", read(own)[2])
    assert outbox(tmp_path) == send_digests()


def test_it_asks_in_batches_and_waits_only_for_what_may_pass(tmp_path, monkeypatch):
    statuses, asked, waits = [503, None, 429, 200, 200, 401], [], []

    def reply(request):
        asked.append(json.loads(request.content))
        if not (status := statuses.pop(0)):
            raise httpx.ReadTimeout("timed out")
        return httpx.Response(status, headers={"Retry-After": "7"}, json={"items": []})

    client = httpx.Client(base_url="http://mednet.invalid", transport=httpx.MockTransport(reply))
    monkeypatch.setattr(httpx, "Client", lambda **_: client)
    mailer = runpy.run_path(str(MAILER))
    monkeypatch.setitem(mailer["digest"].__globals__, "time", SimpleNamespace(sleep=waits.append))
    monkeypatch.delenv("KEY", raising=False)
    monkeypatch.chdir(tmp_path)
    Path("addresses.csv").write_text("doctor_id,email\n" + "".join(f"{n},{n}@x.org\n" for n in range(2001)))

    with pytest.raises(SystemExit, match="Set KEY"):
        mailer["digest"]()
    Path(".env").write_text("KEY=any\n")
    with pytest.raises(SystemExit, match="401"):
        mailer["digest"]()

    assert [len(each["doctors"]) for each in asked] == [1000] * 5 + [1] and waits == [7, 2, 7]
    year, week, _ = datetime.now(UTC).isocalendar()
    assert {each["send_id"] for each in asked} == {f"{year}-W{week:02}"}


def test_it_is_short():
    assert len(MAILER.read_text(encoding="utf-8").splitlines()) < 150
