import pytest
from playwright.async_api import expect

from tests.web.browsing import look


@pytest.mark.browser
async def test_a_refused_form_keeps_what_was_typed_and_names_stay_text(visit, world):
    await world.users(1)
    page = await visit("/account")
    await page.get_by_role("link", name="Sign up").click()
    await page.get_by_label("Name").fill("fan-1")
    await page.get_by_label("Password").fill("a long password")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_have_text("That name is taken.")
    await look(page, "sign-up")
    await page.get_by_label("Name").fill("<b>Ünal</b>")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text("<b>Ünal</b>")
    await page.goto("/nowhere")
    await look(page, "error")
