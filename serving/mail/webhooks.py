"""Sends each notification to the site's app, in order, signed as https://www.standardwebhooks.com says."""

import hmac
import logging
import ssl
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

import httpx
from sqlalchemy import Connection, text

from ...store.failures import Warnings
from ...store.locks import WEBHOOK_SENDER
from ...store.settings import Settings, webhook_key
from ...store.site import Site
from .notifications import HAS_TABLES, Notification, notifications_after

log = logging.getLogger(__name__)

POLL_SECONDS, STAND_BY_SECONDS = 0.25, 1
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1, 30
REPLY_SECONDS = 15
FRESH_SECONDS = 1  # of what has been read, since an erasure or a removal may have come after it
PAGE = 100

TAKE_OVER = text("SELECT pg_try_advisory_lock({}, {})".format(*WEBHOOK_SENDER))
DELIVERED = text("SELECT coalesce(max(delivered), 0), count(failure) > 0 FROM mednet.outbox")
NOTE = text("""
    INSERT INTO mednet.outbox (delivered, tried_at, failure) VALUES (:delivered, now(), :failure)
    ON CONFLICT ((true)) DO UPDATE SET delivered = :delivered, tried_at = now(), failure = :failure""")
LAST_POSITION = text(f"SELECT coalesce(max(position), 0) FROM mednet.notifications WHERE {HAS_TABLES}")


@contextmanager
def sending_webhooks(settings: Settings) -> Iterator[None]:
    """In a thread, if a URL is set. Of all the processes that do this, one sends and the others stand by."""
    stopping = Event()
    if settings.webhook_url:
        sender = WebhookSender(Site(settings), settings.webhook_url.get_secret_value(), stopping)
        Thread(target=sender.run, name="webhooks", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


class WebhookSender:
    """A notification counts as delivered only after the reply, so a kill may repeat one but loses none."""

    def __init__(self, site: Site, url: str, stopping: Event) -> None:
        self._site, self._url, self._stopping = site, url, stopping
        self._key, self._warnings = webhook_key(site.settings.webhook_secret), Warnings(log)
        # A proxy that the environment names for other uses must not learn who was asked what.
        self._client = httpx.Client(
            timeout=REPLY_SECONDS, trust_env=False, verify=ssl.create_default_context()
        )
        self._failure: str | None = None
        self._retry_seconds = FIRST_RETRY_SECONDS

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                with self._site.engine.connect() as connection:
                    self._send_in_turn(connection)
            except Exception as error:
                self._warnings.warn("Cannot send webhooks", error)
            self._site.close()  # which gives up the lock; and a local server may come back on another port
            self._stopping.wait(STAND_BY_SECONDS)
        self._client.close()

    def _send_in_turn(self, connection: Connection) -> None:
        """All on the connection that holds the lock, so that whoever loses it also stops."""
        while not connection.scalar(TAKE_OVER):
            connection.commit()
            if self._stopping.wait(STAND_BY_SECONDS):
                return
        while not self._stopping.wait(self._send_some(connection)):
            self._warnings.forget()

    def _send_some(self, connection: Connection) -> float:
        """Gives the seconds to wait before the next."""
        delivered, has_failed = connection.execute(DELIVERED).one()
        last = connection.execute(LAST_POSITION).scalar_one()
        waiting = notifications_after(connection, delivered, PAGE)
        if not waiting and (last > delivered or has_failed):  # what was waiting has been withheld or erased
            connection.execute(NOTE, {"delivered": max(last, delivered), "failure": None})
        connection.commit()
        deadline = time.monotonic() + FRESH_SECONDS
        for notification in waiting:
            failure = self._post(notification)
            delivered = delivered if failure else int(notification.id)
            connection.execute(text("SET LOCAL synchronous_commit = off"))  # a lost note only repeats one
            connection.execute(NOTE, {"delivered": delivered, "failure": failure})
            connection.commit()
            if wait := self._back_off(failure):
                return wait
            if time.monotonic() > deadline:
                break
        return 0 if waiting else POLL_SECONDS

    def _post(self, notification: Notification) -> str | None:
        """Gives the failure, in words that hold nothing of the notification or the URL."""
        body, timestamp = notification.model_dump_json(), str(int(time.time()))
        signature = hmac.digest(self._key, f"{notification.id}.{timestamp}.{body}".encode(), "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": notification.id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        try:
            reply = self._client.post(self._url, content=body, headers=headers)
        except httpx.TimeoutException:
            return f"no reply within {REPLY_SECONDS} s"
        except (httpx.HTTPError, UnicodeError) as error:  # the latter for a host such as `app..org`
            return str(error) or type(error).__name__
        return None if reply.is_success else f"status {reply.status_code}"

    def _back_off(self, failure: str | None) -> float:
        if failure and failure != self._failure:
            log.warning("The webhook's receiver fails: %s. Trying again until it works.", failure)
        if self._failure and not failure:
            log.info("The webhook's receiver works again")
        wait = self._retry_seconds if failure else 0
        self._failure = failure
        self._retry_seconds = min(max(2 * wait, FIRST_RETRY_SECONDS), LONGEST_RETRY_SECONDS)
        return wait
