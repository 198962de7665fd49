"""Headless Chromium, with no network."""

import asyncio
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

PROGRAM = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium"))), None)


@contextmanager
def _running(loop):
    """Playwright leaves its event loop marked as running, which would stop the simulator's."""
    before = asyncio._get_running_loop()
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(before)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=PROGRAM), asyncio.get_running_loop()
        with _running(None):
            yield browser


@contextmanager
def opened(browser, file, **options):
    """The page. Leaving fails if it logged, threw, opened a dialog or asked for anything."""
    (launched, loop), events = browser, []
    with _running(loop), launched.new_context(offline=True, **options) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        for kind in ("console", "pageerror", "dialog", "request"):
            page.on(kind, lambda event: events.append(getattr(event, "url", None) or str(event)))
        page.goto(file.as_uri())
        yield page
    assert events == [file.as_uri()], events
