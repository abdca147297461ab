"""A console in Chromium, on a small site with no ranker. Jobs run in process, when a test lets them."""

import threading
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest

from mednet.store.actors import ACTOR
from mednet.store.keys import add_key
from mednet.store.settings import Settings
from mednet.store.site import Site
from mednet.web import server
from support.console import console_app, sign_in
from support.homes import empty, run_in_process
from support.programs import chromium_page
from support.rows import insert, sql
from support.waiting import wait_for

DOCTORS = [
    ("ann", "Ann Reyes", "Cardiology"),
    ("bob", "Bob Stone", "Urology"),
    ("cy", "Cy Okafor", "Urology"),
]


class Jobs:
    def __init__(self):
        self.may_run, self.asked = threading.Event(), []

    def run(self, words):
        self.asked.append(words)
        actor = ACTOR.get()
        assert self.may_run.wait(120) and actor.edit
        return run_in_process(*words, code=None).returncode and f"{words[0]} has failed."


@pytest.fixture(scope="package")
def served(servers_home):
    with Site(Settings(home=servers_home)) as site:
        empty(site)
    jobs, listener = Jobs(), server.listen("127.0.0.1", 0)
    with console_app(servers_home, jobs.run) as app, server.serving(app, listener):
        app.state.console._sync_after = lambda _: None  # which would outlast its test
        yield server.url_of(listener), jobs


@pytest.fixture(scope="package")
def browser():
    with chromium_page() as page:
        yield page


@pytest.fixture
def jobs(served, site):
    _, jobs = served
    jobs.asked.clear(), jobs.may_run.set()
    yield jobs
    jobs.may_run.set()
    wait_for(lambda: not sql(site, "SELECT FROM mednet.edits WHERE finished_at IS NULL"))


@pytest.fixture
def page(browser, served, site):
    """Signed in as an editor. `page.visit("/doctor", id="ann")` opens a page."""
    url, _ = served
    browser.key = add_key(site, "Ed", "editor")
    browser.visit = lambda path, **query: browser.goto(f"{url}{path}?{urlencode(query)}".rstrip("?"))
    browser.visit("/sign-in", then="/edits")
    sign_in(browser, browser.key)
    yield browser
    assert browser.outside == []


@pytest.fixture
def clinic(site):
    """Three doctors, and an unanswered question `q`."""
    insert(site, "doctors", [dict(zip(("id", "name", "specialty"), each, strict=True)) for each in DOCTORS])
    at = datetime.now(UTC) - timedelta(days=30)
    insert(site, "questions", [{"id": id, "title": f"Question {id}", "created_at": at} for id in ("q", "r")])
