"""A newcomer's match day, in a browser on a phone."""

import re
import zipfile

import pytest
from playwright.async_api import expect

from matchday.feed.ingestion import ingest
from matchday.feed.versions import latest_number
from matchday.users.people import find_user
from tests.web.browsing import look, sign_up
from tests.world import FIXTURE, until

pytestmark = pytest.mark.browser

NAME = "<i>Zoë</i> & co"
RIVALS = 30


async def test_a_new_user_builds_a_team_joins_sees_ranks_move_and_is_paid(visit, world, worker):
    match = await world.match()
    prizes = [30_000, 20_000, 10_000, *[2_500] * (RIVALS - 2)]  # Even the last place pays.
    mega = await world.template(
        match, "Mega", fee=4_900, spots=50, prizes=prizes, kind="guaranteed", max_per_user=3
    )
    await world.template(match, "Head-to-head", fee=5_700, prizes=[10_000], max_contests=9)
    for rival in await world.users(RIVALS, match, coins=5_000):
        await world.join(rival, mega)

    page = await visit("/", timezone_id="Asia/Kolkata")
    await expect(page.get_by_role("link", name=match.title)).to_contain_text(re.compile(r"5h \d+m"))
    await look(page, "matches")
    await page.get_by_role("link", name=match.title).click()
    await expect(page.get_by_text("20 spots left")).to_be_visible()
    await look(page, "lobby")
    await page.get_by_role("link", name="Mega").click()
    await page.get_by_role("link", name="Pick a team to join").click()
    await page.get_by_role("link", name="Sign up").click()
    await sign_up(page, NAME)

    await _build_a_team(page)
    me = (await find_user(world.resources.core, NAME)).id

    async def is_welcomed():
        return any(await world.wallet(me))

    await until(is_welcomed)
    await look(page, "contest")
    await page.get_by_role("button", name="Join for 49").dblclick()
    await expect(page.get_by_text("You are in")).to_be_visible()
    (entry,) = await world.entries(match, me)
    assert sum(await world.wallet(me)) == 100_000 - 4_900
    await page.get_by_role("link", name="My teams").click()
    await look(page, "teams")
    await page.get_by_role("link", name="Scoring").click()
    await expect(page.get_by_role("row", name="Six bonus")).to_contain_text("2")
    await look(page, "scoring")

    # From here, nothing reloads the page: it follows the match by itself.
    await page.get_by_role("link", name="Contests").click()
    await world.seal(match)
    await expect(page.get_by_role("heading", name="My entries")).to_be_visible()
    await page.get_by_role("link", name="Mega").first.click()
    pinned = page.get_by_role("row").filter(has=page.get_by_role("link", name="You", exact=True))
    await expect(pinned.get_by_role("cell").first).to_have_text("1")  # All are level.
    ranks = {1}
    for played in (40, 90, 170):
        for start in range(played - 40, played, 8):
            await ingest(world.resources, match.id, FIXTURE.events[: start + 8])
        now = await until(lambda: _standing(world, match, me))
        await expect(pinned.get_by_role("cell").nth(1)).to_have_text(f"{now.points.normalize():f}")
        await expect(pinned.get_by_role("cell").first).to_have_text(str(now.rank))
        ranks.add(now.rank)
    assert len(ranks) > 1
    await expect(page.get_by_role("img", name="Your rank over the match")).to_be_visible()
    await look(page, "leaderboard")
    await page.get_by_role("link", name="Find me").click()
    await expect(page.get_by_role("link", name=NAME, exact=True).last).to_be_visible()
    await page.get_by_role("link", name="fan-").first.click()
    await expect(page.get_by_role("heading", name="What sets you apart")).to_be_visible()
    await look(page, "comparison")
    await page.get_by_role("link", name="Contests").click()
    await look(page, "live")

    await world.settle(match)
    (entry,) = await world.entries(match, me)
    assert entry.amount > 0
    await expect(page.get_by_text(f"Won {entry.amount // 100}")).to_be_visible()
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download the evidence").click()
    assert zipfile.is_zipfile(await (await download.value).path())
    await look(page, "results")
    await page.get_by_role("link", name="My matches").click()
    await look(page, "my-matches")
    await page.get_by_role("link", name="Wallet").click()
    await look(page, "wallet")
    await page.get_by_role("link", name="Prize:").click()
    await expect(page.get_by_role("row", name="Prize")).to_contain_text(str(entry.amount // 100))
    await expect(page.get_by_text(re.compile(rf"{entry.rank}\w\w place"))).to_be_visible()
    await look(page, "explanation")


async def _build_a_team(page):
    """The dearest batters by keyboard until the side's limit says no, and the rest by button."""
    await expect(page.get_by_text("Pick 11 more.")).to_be_visible()
    await look(page, "builder-empty")
    await page.get_by_role("button", name="Add a BAT").first.click()
    batters = page.get_by_role("checkbox")
    await expect(batters.first).to_be_focused()
    for _ in range(7):
        await page.keyboard.press("Space")
        await page.keyboard.press("Tab")
    await expect(page.locator("[data-advice]")).to_have_text("You can have 6 BAT at most.")
    await expect(page.locator("[data-left]")).to_have_text("41.0")
    for _ in range(3):
        await page.get_by_role("button", name="Remove").first.click()
    await page.get_by_role("button", name="Pick for me").click()
    await expect(page.get_by_role("button", name="Remove")).to_have_count(11)
    await look(page, "builder")
    await page.get_by_role("button", name="Save team").click()
    await expect(page.get_by_text("Team 1 is saved.")).to_be_visible()


async def _standing(world, match, user_id):
    standings = world.matchday.live.standings
    newest = await latest_number(world.resources.core, match.id)
    mine = await standings.my_teams(match.id, user_id)
    return mine.entries[0] if mine.version == newest else None
