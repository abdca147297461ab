"""`mednet serve` as apps meet it: a process, over HTTP."""

import re
import signal
import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx
import psutil

from mednet.store.keys import add_key
from support.homes import start_command
from support.waiting import wait_for


def path(*parts):
    return "/v1/" + "/".join(quote(part, safe="") for part in parts)


class Api(httpx.Client):
    def call(self, method, *parts, json=None, status=200, **query):
        """As an app would, it sends again what a slow machine could not answer in time."""
        for _ in range(10):
            reply = self.request(method, path(*parts), json=json, params=query)
            if status == 503 or reply.status_code != 503:
                break
            time.sleep(int(reply.headers["Retry-After"]))
        assert reply.status_code == status, reply.text
        return reply.json() if reply.content else None

    def page(self, doctor, **query):
        """On a slow machine, a first answer may come from the stored lists."""

        def ranked():
            page = self.call("GET", "doctors", doctor, "feed", **{"record": False} | query)
            return page["as_of"] and page

        return wait_for(ranked)

    def feed(self, doctor, **query):
        return [item["id"] for item in self.page(doctor, **query)["items"]]

    def pages(self, doctor, **query):
        cursor = ""
        while cursor is not None:
            page = self.page(doctor, cursor=cursor, **query)
            yield page["items"]
            cursor = page["next_cursor"]

    def ids(self, *parts, **query):
        return [item["id"] for item in self.call("GET", *parts, **query)["items"]]


@contextmanager
def served(site, log, ready=True, **settings):
    """It must stop cleanly, and never log a traceback."""
    key = add_key(site, f"app of {log}"[-200:], "app")
    with log.open("w") as output, start_command("serve", "--port", 0, output=output, **settings) as process:
        try:
            url = wait_for(lambda: re.search(r"http://[\d.:]+", log.read_text()))[0]
            headers = {"Authorization": f"Bearer {key}"}
            with Api(base_url=url, headers=headers, timeout=120, trust_env=False) as api:
                api.key, api.log, api.process = key, log, psutil.Process(process.pid)
                wait_for(lambda: not ready or api.get("/readyz").is_success)
                yield api
            process.send_signal(signal.SIGTERM)
            assert process.wait(timeout=60) == 0 and "Traceback" not in log.read_text(), log.read_text()
        finally:
            process.kill()
