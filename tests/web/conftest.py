"""The real server with its pages, and Chromium to visit them."""

import os
import shutil
import subprocess
import time

import httpx
import pytest
from playwright.async_api import async_playwright, expect

from matchday.app.matchday import open_matchday
from matchday.cli.hosting import hosting
from tests.web.browsing import Visitors

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--hide-scrollbars",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-port=0",
]

expect.set_options(timeout=30_000)


@pytest.fixture
async def site(settings):
    """The server's address. It has a Matchday of its own, as another node would."""
    async with hosting(lambda: open_matchday(settings)) as address:
        yield address


@pytest.fixture
async def client(site):
    """For what needs no browser. See `browsing.sign_in` and `browsing.submit`."""
    async with httpx.AsyncClient(base_url=site, timeout=60) as opened:
        yield opened


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """One browser for the whole run. Each test has its own event loop, and connects to it."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not on PATH.")
    profile = tmp_path_factory.mktemp("chromium")
    flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    with subprocess.Popen([program, *flags], stderr=subprocess.DEVNULL) as process:
        announcement = profile / "DevToolsActivePort"
        while not (announcement.exists() and "\n" in announcement.read_text()):
            assert process.poll() is None, "Chromium did not start."
            time.sleep(0.05)
        yield f"http://127.0.0.1:{announcement.read_text().split()[0]}"
        process.terminate()


@pytest.fixture
async def browser(chromium):
    async with async_playwright() as playwright:
        connected = await playwright.chromium.connect_over_cdp(chromium)
        yield connected
        await connected.close()


@pytest.fixture
async def visit(site, browser, matchday):
    """`page = await visit(path, user_id)`. A script error or a breach of the CSP fails the test."""
    visitors = Visitors(browser, site, matchday.tokens)
    yield visitors.open
    await visitors.leave()
