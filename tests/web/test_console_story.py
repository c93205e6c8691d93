from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from playwright.async_api import expect

from matchday.contests.templates import public_templates
from matchday.feed import providers
from matchday.feed.ingestion import ingest
from matchday.matches.match import load_match, match_id_of
from matchday.settlement import settling
from tests.feed.scene import BALLS, EVENTS, SINGLE, amended, latest, points_of, sent
from tests.web.browsing import DESKTOP, look
from tests.web.console_scene import PLAYERS, YEAR, confirm, press, told


@pytest.mark.browser
@pytest.mark.parametrize("overrides", [{"approval_above": 0}])
async def test_staff_take_a_match_from_publishing_to_its_explained_payout(
    world, worker, visit, monkeypatch
):
    core = world.resources.core
    for name in ("first", "second"):
        await providers.add_provider(core, None, name, uses_our_ids=True)

    async def arrive(role, path="/console"):
        staff = await world.staff(role)
        return await visit(path, staff, viewport=DESKTOP, timezone_id="Asia/Kolkata")

    operator = page = await arrive("operator", "/console/publish/match")
    await look(page, "new-match")
    await page.get_by_label("Title").fill("Harbour v Highland")
    await page.get_by_label("Key").fill("final")
    await page.get_by_label("Deadline").fill(f"{YEAR}-03-26T19:30")
    await page.get_by_label("Or paste the table").fill(PLAYERS)
    await press(page, "Publish the match")
    await told(page, "The match is published")
    await expect(page.get_by_label("Deadline")).to_have_value(f"{YEAR}-03-26T19:30")
    await page.get_by_label("Deadline").fill(f"{YEAR}-03-26T20:15")
    await press(page, "Move the deadline")
    await told(page, "The deadline is now")
    match = await load_match(core, await match_id_of(core, "final"))
    assert match.deadline == datetime(YEAR, 3, 26, 14, 45, tzinfo=UTC)
    await page.get_by_label("Primary").select_option("first")
    await page.get_by_label("Second", exact=False).last.select_option("second")
    await confirm(page, "Save the providers", "at once")
    await told(page, "The providers are saved")

    await page.goto("/console/prizes?pool=25&top=15&minimum=10&winners=2&tiers=2")
    await press(page, "Use in a template", "link")
    for label, typed in (("Name", "Trio"), ("Fee", "9.50"), ("Spots", "3")):
        await page.get_by_label(label, exact=True).fill(typed)
    await press(page, "Preview")
    await expect(page.get_by_role("region", name="Trio in")).to_contain_text("28.50")
    await look(page, "new-template")
    await press(page, "Publish this template")
    await told(page, "Trio is on offer")

    (trio,) = await public_templates(core, match.id)
    users = await world.users(3, match, picks=world.picks(match)[0])
    for user in users:
        await world.join(user, trio)
    four = replace(SINGLE, runs=4)
    await ingest(world.resources, match.id, sent(*EVENTS), "first")
    await ingest(world.resources, match.id, sent(*amended(four)), "second")

    # The scorer never touches the mouse after this link.
    page = await arrive("scorer")
    await press(page, "1 dispute to resolve", "link")
    await expect(page.get_by_text("Sign-off waits for: 1 dispute")).to_be_visible()
    await page.wait_for_load_state()
    await page.keyboard.type("j2")
    await told(page, "Ruled for second")
    await page.keyboard.type("jje")
    await expect(page.get_by_label("Runs")).to_be_focused()
    await page.wait_for_load_state()
    await page.keyboard.type("3\n")
    await expect(page.get_by_role("region", name="Change in points")).to_be_visible()
    await look(page, "correction")
    assert (await latest(world, match)).scorecard.points == points_of(amended(four))
    await page.keyboard.press("Enter")
    await told(page, "Saved")
    corrected = amended(four, replace(BALLS[-1], runs=3))
    assert (await latest(world, match)).scorecard.points == points_of(corrected)

    check_plan = settling.check_plan

    async def breached(*_):
        raise settling.Breach("plan_wrong", "A shard was restored from a backup.")

    monkeypatch.setattr(settling, "check_plan", breached)
    await page.keyboard.press("s")
    await expect(page.get_by_role("dialog")).to_contain_text("becomes final")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await told(page, "is final")

    await world.reaches(world.matchday.settling.pipeline, match.id, "failed")
    monkeypatch.setattr(settling, "check_plan", check_plan)
    page = operator
    await page.goto("/console")
    await press(page, "A run has failed", "link")
    await expect(page.get_by_text("Stopped in check: A shard was restored")).to_be_visible()
    await look(page, "failed-run")
    await press(page, "Retry from check")
    await told(page, "goes on")
    await world.reaches(world.matchday.settling.pipeline, match.id, "waiting")

    page = await arrive("finance")
    await press(page, "A payout plan to approve", "link")
    await page.wait_for_load_state()
    await confirm(
        page, "Approve and pay", "3 entries with 25 coins in prizes and 0 coins in refunds"
    )
    await expect(page.get_by_text("Paid and verified")).to_be_visible()
    await press(page, "Look up", "link")
    await page.get_by_label("User's name or id").fill(str(users[0]))
    await page.keyboard.press("Enter")
    await page.get_by_role("region", name="Users found").get_by_role("link").click()
    await press(page, "Trio", "link")
    await expect(page.get_by_text("3 entries tie for 1st place")).to_be_visible()
    await expect(page.get_by_role("row", name="Prize escrow")).to_contain_text("8.34")
    await look(page, "entry")
    assert await world.wallet(users[0]) == (0, 50, 834)
    assert await world.breaches() == []
