import pytest
from playwright.async_api import expect

from matchday.feed.ingestion import ingest
from matchday.matches.match import list_matches
from tests.feed.scene import BALLS, sent
from tests.web.browsing import DESKTOP, look
from tests.web.console_scene import MARKUP, PLAYERS, SETTINGS, YEAR, Day, confirm, press, told

FIXTURES = f"match_id,home,away,deadline\ncup-1,Harbour,Highland,{YEAR}-03-26 19:30+05:30\n"
TEMPLATES = """
[[template]]
name = "Mega"
kind = "guaranteed"
fee = 10
spots = 100
prizes = [[1, 1, 500], [2, 4, 100]]
"""


def upload(name, text, encoding="utf-8"):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode(encoding)}


@pytest.mark.browser
@pytest.mark.parametrize("overrides", [SETTINGS])
async def test_an_admin_works_through_every_page(world, worker, visit):
    day = await Day().set_up(world)
    page = await visit("/console", await world.staff("admin"), viewport=DESKTOP)

    async def see(path, name, text):
        await page.goto(f"/console{path}")
        await expect(page.locator("main")).to_contain_text(text)
        await look(page, name)

    await expect(page.locator(".task a")).to_have_text(
        [
            "1 dispute to resolve",
            "1 unknown player to map",
            "A payout plan to approve",
            "1 unscored manager",
            "2 withdrawals to review",
            "1 adjustment to review",
        ]
    )
    await look(page, "glance")
    await see("/matches", "matches", "Foxes v Herons")
    await see("/runs", "runs", "Nothing is paid until")
    await see(f"/matches/{day.waiting.id}/settlement", "settlement", "Waiting for approval")
    await see("/prizes?pool=40000&top=5000&minimum=50&winners=300&tiers=12", "designer", "5,000")
    await see("/seasons", "seasons", "Test league")
    await see(f"/seasons/{day.season.id}", "season", "Waiting")
    await see("/users?q=fan-1", "look-up", "fan-12")
    await see("/report", "report", "Reconciles")

    await see(f"/matches/{day.live.id}/feed", "scoring", "x-debutant")
    await page.get_by_label("Who is it?").select_option(label="Nobody that users can pick")
    await press(page, "Map the player")
    await told(page, "The player is mapped")
    await expect(page.get_by_label("Who is it?")).to_have_count(0)
    await page.locator("#events tbody tr").first.focus()
    newest = await page.locator("tr:focus th").inner_text()
    await ingest(world.resources, day.live.id, sent(BALLS[40]), "first")
    await expect(page.locator("#events tbody th").nth(1)).to_have_text(newest)
    await expect(page.locator("tr:focus th")).to_have_text(newest)

    await see(f"/matches/{day.open.id}/close", "close", "573 coins")
    await see(f"/matches/{day.open.id}", "match", "23 of 40")
    await press(page, "Cancel a contest of Mega", "link")
    await expect(page.get_by_text("23 entries of 23 users will be refunded 1,127")).to_be_visible()
    await press(page, "Cancel and refund")
    await told(page, "The contest is cancelled")
    await see(f"/matches/{day.open.id}/abandon", "abandon", "will be refunded 23 coins in all")
    await press(page, "Abandon and refund")
    await told(page, "The match is abandoned")

    await see(f"/seasons/{day.season.id}/gameweeks/1", "gameweek", "Unknown player")
    await page.get_by_label("Reason, for the record").fill("Lost for good")
    await confirm(page, "Exclude", "Manager 3 gets no points")
    await told(page, "is excluded")
    await day.season.settled(1)
    assert sum(await day.season.winnings()) == 1_602

    await see("/withdrawals", "withdrawals", MARKUP)
    await confirm(page, "Approve", f"60 INR to {MARKUP}")
    await told(page, "Approved")
    await page.get_by_text("Reject…").click()
    await page.get_by_label("Reason").fill("The account's name differs")
    await confirm(page, "Reject", "70 INR goes back")
    await told(page, "Rejected")
    await see("/adjustments", "adjustments", MARKUP)
    await confirm(page, "Approve", "2.50 INR moves from the house")
    await told(page, "Approved")
    assert (await day.bank.wallet(day.customer)).deposit == 19_000 - 6_000 + 250

    await see(f"/users/{day.customer}", "user", MARKUP)
    await page.get_by_text("Reset the password").click()
    await confirm(page, "Issue a reset link", MARKUP)
    link = await page.get_by_role("textbox", name="Reset link").input_value()
    await look(page, "reset-link")
    await see("/trail", "trail", "user.reset_issued")

    await see("/publish", "publish", "Import fixtures")
    form = page.get_by_role("region", name="Import fixtures")
    await form.get_by_label("Tournament").fill("cup")
    await form.get_by_label("Fixtures").set_input_files(upload("f.csv", FIXTURES, "utf-16"))
    await form.get_by_label("Players").set_input_files(upload("p.csv", PLAYERS))
    await press(form, "Dry run")
    await expect(page.get_by_text("Nothing has changed yet")).to_be_visible()
    await look(page, "import-dry-run")
    assert await list_matches(world.resources.core, None, None, 9, "cup") == []
    await press(page, "Create 1 match")
    await told(page, "Created 1 match")
    await page.goto("/console/publish")
    form = page.get_by_role("region", name="Publish templates")
    await form.get_by_label("Tournament").fill("cup")
    await form.get_by_label("Template set").set_input_files(upload("t.toml", TEMPLATES))
    await press(form, "Dry run")
    await expect(page.get_by_text("prizes exceed fees by 780 coins")).to_be_visible()
    await look(page, "templates-dry-run")
    await press(page, "Publish 1 template")
    await told(page, "Published 1 template")

    assert (await page.goto(link)).status == 200
