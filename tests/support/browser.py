"""A real browser, driven by Playwright: the machine's Chromium, or else Debian's, installed."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.tools import debian_program

NAMES = ("chromium", "chromium-browser", "google-chrome")
# Left to itself, Chromium calls home. Only what a test serves may be reached.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    path = debian_program("chromium", *NAMES)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)
