"""Programs that some tests drive. A test skips without one, except in CI, where it fails."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {names[0]} on PATH")
    return path


@contextmanager
def chromium_page():
    """A page with `errors`, and `outside`: its requests beyond this machine, which are noted and blocked."""
    executable = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--enable-unsafe-swiftshader"])
        page = browser.new_page(viewport={"width": 1300, "height": 950})
        page.set_default_timeout(PATIENCE_MS)
        page.errors, page.outside = [], []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.route(
            lambda url: urlsplit(url).hostname not in (None, "localhost", "127.0.0.1"),
            lambda route: (page.outside.append(route.request.url), route.abort()),
        )
        yield page
        browser.close()
