"""A real browser, driven by Playwright: the machine's Chromium, or else Debian's, installed."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from filelock import FileLock
from playwright.sync_api import sync_playwright

from tests.conftest import KEPT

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


def debian_program(package, *names):
    """Its path. Skips the test where it is missing and only a person could install it."""

    def found():
        return next(filter(None, map(shutil.which, names)), None)

    KEPT.mkdir(parents=True, exist_ok=True)
    with FileLock(KEPT / "apt.lock"):
        if not found() and shutil.which("apt-get") and os.geteuid() == 0:
            env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
            for command in (["update"], ["install", "--yes", "--no-install-recommends", package]):
                subprocess.run(["apt-get", "-qq", *command], env=env, check=True)
    return found() or pytest.skip(f"{package} is not installed, and installing it needs root")


@contextmanager
def chromium():
    path = debian_program("chromium", *NAMES)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)
