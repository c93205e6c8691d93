"""Follows docs/office-league.md to the letter, but for the address that it listens on."""

import asyncio
import os
import re
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from playwright.async_api import expect

from tests.web.browsing import DESKTOP, Visitors, look, sign_up
from tests.world import until

pytestmark = pytest.mark.browser

GUIDE = (Path(__file__).parents[2] / "docs" / "office-league.md").read_text()


@pytest.fixture
async def office(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = "\n".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL))
    serve = "matchday serve --host 0.0.0.0 --port 8000"
    assert serve in script
    script = script.replace(serve, f"exec matchday serve --port {port}")
    environment = {key: value for key, value in os.environ.items() if "MATCHDAY" not in key}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    shell = await asyncio.create_subprocess_exec("sh", "-ec", script, cwd=tmp_path, env=environment)

    async def is_up():
        assert shell.returncode is None
        with suppress(httpx.TransportError):
            return (await client.get("/")).is_success

    try:
        async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}") as client:
            await until(is_up)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            shell.send_signal(signal.SIGTERM)
        await shell.wait()


def bold(words):
    assert f"**{words}**" in GUIDE
    return words


async def test_the_guide_leads_from_an_empty_folder_to_a_link_that_works(office, browser):
    visitors = Visitors(browser, office)
    page = await visitors.open("/", viewport=DESKTOP)
    for link in ("Otters v Owls", "Play with friends", "Sign up"):
        await page.get_by_role("link", name=bold(link)).click()
    await sign_up(page, "organiser")
    for label, value in {"Contest name": "Third floor", "Entry fee": "50", "Spots": "8"}.items():
        await page.get_by_label(bold(label), exact=label == "Spots").fill(value)
    await page.get_by_role("button", name="Show the prizes").click()
    await expect(page.get_by_role("row", name="400")).to_be_visible()
    await look(page, "private")
    await page.get_by_role("button", name=bold("Create contest")).click()
    link = await page.get_by_label(bold("Invite link")).input_value()

    guest = await visitors.open(link)
    await expect(guest.get_by_text("You have been invited")).to_be_visible()
    await sign_up(guest, "colleague")
    await guest.get_by_role("link", name=bold("Pick a team to join")).click()
    await guest.get_by_role("button", name="Pick for me").click()
    await guest.get_by_role("button", name="Save team").click()

    async def has_coins():  # They come by a job, from a worker that has only just started.
        await guest.reload()
        return await guest.get_by_text("You have 1,000").is_visible()

    await guest.wait_for_url(link)
    await until(has_coins)
    await guest.get_by_role("button", name="Join for 50").click()
    await expect(guest.get_by_text("You are in")).to_be_visible()
    await look(guest, "invitation")
    await expect(page.get_by_text("7 spots left")).to_be_visible()

    await guest.get_by_role("button", name="Leave").click()
    await expect(guest.get_by_role("dialog")).to_contain_text("you get back 50")
    await guest.get_by_role("dialog").get_by_role("button", name="Leave").click()
    await expect(guest.get_by_text("You have left")).to_be_visible()
    await visitors.leave()
