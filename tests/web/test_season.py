"""A manager's first gameweeks, in a browser on a phone."""

import pytest
from playwright.async_api import expect

from matchday.engine.season.rules import Chip
from tests.season.scene import Scene
from tests.web.browsing import look

pytestmark = pytest.mark.browser


async def test_a_manager_transfers_plays_a_chip_and_wins_a_leagues_gameweek(visit, world, worker):
    scene = await Scene(world).open(managers=4)
    (me,) = await world.users(1, coins=0)
    page = await visit("/seasons", me)
    await page.get_by_label("Squad name").fill("<u>Wanderers</u>")
    await page.get_by_role("button", name="Pick for me").click()
    await look(page, "season-enter")
    await page.get_by_role("button", name="Enter the season").click()
    await expect(page.get_by_text("Your squad is in")).to_be_visible()

    await page.get_by_role("link", name="Leagues").click()
    await page.get_by_label("League name").fill("Lunch table")
    await look(page, "season-leagues")
    await page.get_by_role("button", name="Create league").click()
    friend = await visit(await page.get_by_label("Invite link").input_value(), scene.users[0])
    await look(friend, "season-invitation")
    await friend.get_by_role("button", name="Join league").click()
    await expect(friend.get_by_text("2 members")).to_be_visible()
    await scene.close(1)
    await scene.finish(1)

    await page.get_by_role("link", name="Transfers").click()
    before = await scene.squad(me)
    await _replace_two(page)
    await expect(page.locator("[data-advice]")).to_have_text("2 transfers, costing 4 points.")
    await look(page, "season-transfers")
    await _confirm(page, "Make transfers")
    await expect(page.get_by_text("You have made 2 transfers.")).to_be_visible()
    await _confirm(page, "Play triple captain")
    await expect(page.get_by_text("Triple captain is on.")).to_be_visible()

    # The goalkeepers swap. Then the armband goes to someone whom the friend does not have.
    catalog, squad = await scene.catalog(), await scene.squad(me)
    ids = [each.player for each in squad.players]
    keepers = [each for each in ids if catalog.players[each].role == "GK"]
    for keeper in keepers:
        await page.locator(f"[data-id='{keeper}']").press("Enter")
    theirs = {each.player for each in (await scene.squad(scene.users[0])).players}
    star = next(each for each in ids[:11] if each not in {*theirs, *keepers})
    await page.locator("[name=captain]").select_option(str(star))
    await look(page, "season-squad")
    await page.get_by_role("button", name="Save eleven").click()
    await expect(page.get_by_text("Your eleven is saved.")).to_be_visible()
    squad = await scene.squad(me)
    after = [each.player for each in squad.players]
    assert (squad.captain, squad.chip, squad.hit) == (star, Chip.triple_captain, 4)
    assert after.index(keepers[1]) < 11 <= after.index(keepers[0])
    assert len(set(after) - {each.player for each in before.players}) == 2

    await scene.close(2)
    await page.get_by_role("link", name="Points").click()
    await expect(page.get_by_text("Live", exact=True)).to_be_visible()
    scene.provider.finish(2)
    scene.score_goals(2, star, 9)
    await scene.feed(2)
    await scene.settled(2)
    await page.reload()
    await expect(page.get_by_text("in gameweek 2.")).to_contain_text("You won 10")
    await look(page, "season-points")
    await page.get_by_role("link", name="Leagues").click()
    await page.get_by_role("link", name="Lunch table").click()
    await page.get_by_role("link", name="Week 2").click()
    winner = page.get_by_role("row", name="Won the week")
    await expect(winner).to_contain_text("<u>Wanderers</u>")
    week = await scene.play.standings.breakdown(scene.id, squad.manager, 2)
    await expect(winner.get_by_role("cell").last).to_have_text(str(week.net_points))
    await look(page, "season-league")
    await page.goto(f"/seasons/{scene.id}/table")
    await expect(page.get_by_role("region", name="Table").get_by_role("row")).to_have_count(6)
    await look(page, "season-table")


async def _replace_two(page):
    for role in ("Midfielders", "Defenders"):
        await page.get_by_role("group", name=role).get_by_role("button").first.click()
        await page.locator(".player:visible input:not([checked])[aria-disabled=false]").last.check()


async def _confirm(page, label):
    await page.get_by_role("button", name=label).click()
    await page.get_by_role("dialog").get_by_role("button", name=label).click()
