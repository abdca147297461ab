"""The console as an editor works it, in Chromium. MEDNET_TEST_SCREENSHOTS is a folder for pictures."""

import os
import re
from contextlib import contextmanager, nullcontext
from pathlib import Path

from playwright.sync_api import expect

from mednet.serving.online.service import Service
from mednet.store.settings import Settings
from mednet.store.site import Site
from mednet.web.app import create_app
from support.phones import cut_off
from support.waiting import wait_for

MARKUP = "<img src=x onerror=alert(1)> & {{ 7 * 7 }}"


@contextmanager
def console_app(home, run_command=lambda words: None, **settings):
    """With no ranker behind it."""
    with Site(Settings(home=home, **settings)) as site:
        app = create_app(Service(site), run_command)
        app.router.lifespan_context = lambda _: nullcontext()
        app.state.console.ranked = _not_ready
        yield app
        app.state.console.site.close()


async def _not_ready(answer):
    answer.close()


def sign_in(page, key):
    page.get_by_label("Key").fill(key)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def look(page, name):
    assert cut_off(page) == [] and page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if folder := os.environ.get("MEDNET_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{page.viewport_size['width']}.png"), full_page=True)


def go(page, name):
    follow(page, name, page.get_by_role("navigation", name="Pages"))
    expect(page.locator("h1")).to_have_text(name)


def follow(page, name, within=None):
    with page.expect_navigation():
        (within or page).get_by_role("link", name=name, exact=True).click()


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def once_there(page, locator):
    """A count may be under way, or the model loading."""
    wait_for(lambda: locator.count() or not page.reload())


def press(page, name, within=None):
    """Gives what the next page says of it: a notice, a warning that asks for consent, or a job's state."""
    with page.expect_navigation():
        (within or page).get_by_role("button", name=re.compile(f"^{re.escape(name)}")).first.click()
    return said(page)


def said(page):
    return page.locator(".notice, #consent, #edit").inner_text()


def when_ended(page):
    """Of the job whose page this is. It reloads sooner than the page would by itself."""
    wait_for(lambda: "<title>" in (html := page.request.get(page.url).text()) and ": running" not in html)
    page.goto(page.url)
    outcome = said(page)
    follow(page, "Go back")
    return outcome
