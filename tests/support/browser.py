"""A real browser for tests. Import the `page` fixture, or use `open_page` directly."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextmanager
def open_page(width=1500, height=1000):
    """A Playwright page that reaches only files and loopback. `page.blocked` lists what else it asked for.

    CI must have Chromium; elsewhere a test without it skips.
    """
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_FLAGS)
        try:
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_default_timeout(120_000)
            page.blocked = []

            def block(route):
                page.blocked.append(route.request.url)
                route.abort()

            page.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1", "localhost"), block)
            yield page
        finally:
            browser.close()


@pytest.fixture
def page():
    with open_page() as page:
        yield page
