"""Cash, withdrawals and limits."""

import pytest
from playwright.async_api import expect

from matchday.infra.settings.money import CashRules
from matchday.wallet import withdrawals
from tests.wallet.scene import Bank
from tests.web.browsing import look

pytestmark = pytest.mark.browser


@pytest.fixture
def overrides():
    return {"cash": {"INR": CashRules(regions={"IN"})}}


async def test_a_user_withdraws_sets_a_limit_and_takes_a_break(visit, world):
    resources, (user,) = world.resources, await world.users(1)
    page = await visit("/wallet/withdrawals", user)
    await page.get_by_label("Region").fill("in")
    await page.get_by_label("Date of birth").fill("1990-02-03")
    await page.get_by_role("button", name="Save details").click()
    await expect(page.get_by_text("waiting to be verified")).to_be_visible()
    await look(page, "profile")
    bank = await Bank.open(world)
    await bank.verify(user)
    await bank.deposit(user, 50_000)

    await page.reload()
    await page.get_by_label("Amount").fill("120.50")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("You receive")).to_be_visible()
    await look(page, "quote")
    await page.get_by_role("button", name="Withdraw").dblclick()
    await expect(page.get_by_text("It pays 120.50")).to_be_visible()
    (made,) = await withdrawals.list_withdrawals(resources, user_id=user)
    assert made.amount == 12_050
    await look(page, "withdrawals")
    await page.get_by_role("button", name="Cancel withdrawal").click()
    await page.get_by_role("dialog").get_by_role("button", name="Cancel withdrawal").click()
    await expect(page.get_by_text("Returned")).to_be_visible()

    await page.get_by_role("link", name="Limits").click()
    await page.get_by_label("At most").fill("200")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Spending: 200")).to_be_visible()
    await page.get_by_role("button", name="Start my break").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Nobody can undo")
    await page.keyboard.press("Escape")
    assert await world.rows("SELECT FROM profiles WHERE paused_until > now()") == []
    await page.get_by_role("button", name="Start my break").click()
    await page.get_by_role("dialog").get_by_role("button", name="Start my break").click()
    await expect(page.get_by_text("You are taking a break until")).to_be_visible()
    await look(page, "limits")
