"""E-mails doctors what mednet has to tell them. Beside mednet, `listen` needs standardwebhooks.

    python mailer.py listen   # at MEDNET_WEBHOOK_URL=http://127.0.0.1:8025/, with MEDNET_WEBHOOK_SECRET
    python mailer.py digest   # with an app's KEY, once a week; safe to run again

mednet knows no addresses, so they come from addresses.csv, with the columns doctor_id and email.
"""

import csv
import os
import time
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import formatdate
from hashlib import sha256
from html import escape
from pathlib import Path
from textwrap import shorten
from typing import Any
from urllib.parse import quote

import httpx
import typer
import uvicorn
from dotenv import dotenv_values
from fastapi import FastAPI, HTTPException, Request

DOMAIN = "example.org"
ADDRESSES, OUTBOX = Path("addresses.csv"), Path("outbox")
SUBJECTS = {"asked": "Can you answer?", "ended": "Request ended:", "answered": "New answer:"}
OWN_DOING = ("answered", "dismissed", "referred", "away")  # ends of a request that are no news to the doctor
TOO_OLD = timedelta(days=3)  # a new webhook is first sent all that mednet has kept
BATCH, ATTEMPTS = 1000, 10

cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@cli.command()
def listen(host: str = "127.0.0.1", port: int = 8025) -> None:
    """Receive webhooks. mednet sends them one at a time, and repeats each until it gets a 2xx."""
    from standardwebhooks import Webhook, WebhookVerificationError

    app, webhook = FastAPI(openapi_url=None), Webhook(setting("MEDNET_WEBHOOK_SECRET"))

    @app.post("/", status_code=204)
    async def receive(request: Request) -> None:
        try:
            notification = webhook.verify(await request.body(), dict(request.headers))
        except (WebhookVerificationError, ValueError):
            raise HTTPException(401, "The signature is wrong, or too old") from None
        mail_notification(notification)

    uvicorn.run(app, host=host, port=port)


@cli.command()
def digest(api: str = "http://127.0.0.1:8000") -> None:
    """Send this week's digests."""
    week, addresses = f"{datetime.now(UTC):%G-W%V}", read_addresses()
    doctors, headers = list(addresses), {"Authorization": f"Bearer {setting('KEY')}"}
    # The first call may wait two minutes for the model.
    with httpx.Client(base_url=api, headers=headers, timeout=150) as client:
        for start in range(0, len(doctors), BATCH):
            for each in fetch_digests(client, week, doctors[start : start + BATCH]):
                mail_digest(each, week, addresses[each["doctor_id"]])


def fetch_digests(client: httpx.Client, send_id: str, doctors: list[str]) -> list[dict[str, Any]]:
    """The same `send_id` gives a doctor the same digest, so a call is safe to repeat."""
    for attempt in range(ATTEMPTS):
        try:
            reply = client.post("/v1/digests", json={"send_id": send_id, "doctors": doctors})
        except httpx.TransportError as error:
            failure, wait = repr(error), 0
        else:
            if reply.is_success:
                return reply.json()["items"]
            failure, wait = f"{reply.status_code} {reply.text}", int(reply.headers.get("Retry-After", 0))
            if reply.status_code not in (429, 503):
                break
        typer.echo(f"Waiting for mednet: {failure}", err=True)
        time.sleep(max(wait, min(2**attempt, 30)))
    raise SystemExit(f"mednet gave no digests: {failure}")


def mail_notification(notification: dict[str, Any]) -> None:
    """What needs no e-mail is still accepted, since a refusal would hold up all the later ones."""
    address, subject = read_addresses().get(notification["doctor_id"]), SUBJECTS.get(notification["kind"])
    is_recent = datetime.fromisoformat(notification["created_at"]) > datetime.now(UTC) - TOO_OLD
    if address and subject and is_recent and notification["outcome"] not in OWN_DOING:
        subject += " " + (notification["title"] or "A question")
        paragraph = notification["text"], link(notification["question_id"])
        send_once(notification["id"], address, subject, [paragraph])


def mail_digest(digest: dict[str, Any], week: str, address: str) -> None:
    tracking = f"?request_id={digest['request_id']}"  # for the site to send back with the `view` event
    paragraphs = [
        (f"{item['title'] or 'A question'} ({item['reason_text']})", link(item["id"]) + tracking)
        for item in digest["items"]
    ]
    if paragraphs:
        doctor = sha256(digest["doctor_id"].encode()).hexdigest()[:32]  # an id is any text, not a file's name
        send_once(f"{week}-{doctor}", address, "Your questions of the week", paragraphs)


def send_once(name: str, address: str, subject: str, paragraphs: list[tuple[str, str]]) -> None:
    """Each paragraph is a text and its link. The copy in the outbox is the record that it was sent."""
    if (copy := OUTBOX / f"{name}.eml").exists():
        return
    message = EmailMessage()
    message["From"], message["To"] = f"questions@{DOMAIN}", address
    message["Date"], message["Message-ID"] = formatdate(), f"<{name}@{DOMAIN}>"
    # Users write the titles. A header is one line, in which "=?" would begin encoded text.
    message["Subject"] = shorten(subject.replace("=?", "= ?"), 150)
    message.set_content("\n\n".join(f"{text}\n{url}" for text, url in paragraphs))
    html = "".join(f'<p>{escape(text)} <a href="{escape(url)}">Open</a></p>' for text, url in paragraphs)
    message.add_alternative(html, subtype="html")
    deliver(message)
    OUTBOX.mkdir(exist_ok=True)
    draft = copy.with_suffix(".tmp")
    draft.write_bytes(bytes(message))
    typer.echo(f"Wrote {draft.replace(copy)}", err=True)


def deliver(message: EmailMessage) -> None:
    """Plug your mail server in here. Raise only what a later attempt may mend, not for a bad address."""
    # with smtplib.SMTP("localhost", timeout=10) as smtp, suppress(smtplib.SMTPRecipientsRefused):
    #     smtp.send_message(message)


def link(question_id: str) -> str:
    return f"https://{DOMAIN}/questions/{quote(question_id, safe='')}"


def setting(name: str) -> str:
    if not (value := os.environ.get(name) or dotenv_values(".env").get(name)):
        raise SystemExit(f"Set {name}, in the environment or in .env.")
    return value


def read_addresses() -> dict[str, str]:
    with ADDRESSES.open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["doctor_id"].strip(), row["email"].strip()) for row in csv.DictReader(file, restval="")]
    return {doctor_id: email for doctor_id, email in rows if doctor_id and email}


if __name__ == "__main__":
    cli()
