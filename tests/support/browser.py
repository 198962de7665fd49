"""Headless Chromium, with no network."""

import asyncio
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

PROGRAM = shutil.which("chromium-headless-shell") or shutil.which("chromium")


@contextmanager
def _marked_as_running(loop):
    """Makes asyncio take `loop`, or no loop, for the running one.

    Playwright leaves its event loop marked as running, which would stop the simulator's.
    """
    before = asyncio._get_running_loop()
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(before)


@contextmanager
def chromium():
    """Starts the browser, and yields what `opened` needs."""
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=PROGRAM)
        loop = asyncio.get_running_loop()
        with _marked_as_running(None):
            yield launched, loop


@contextmanager
def opened(browser, file, **options):
    """Yields the file's page. Fails at the end if it logged, threw, alerted or fetched anything."""
    launched, loop = browser
    events = []
    with _marked_as_running(loop), launched.new_context(offline=True, **options) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        for kind in ("console", "pageerror", "dialog", "request"):
            page.on(kind, lambda event: events.append(getattr(event, "url", None) or str(event)))
        page.goto(file.as_uri())
        yield page
    assert events == [file.as_uri()], events
