"""An installation with something on every page of the console, and ways to use the pages."""

import asyncio
from datetime import UTC, datetime

from msgspec.structs import replace
from playwright.async_api import expect

from matchday.feed.ingestion import ingest
from matchday.users.people import create_users
from matchday.wallet import adjustments
from matchday.wallet.adjustments import NewAdjustment
from tests.feed.scene import BALLS, EVENTS, SINGLE, sent, theirs, two_providers
from tests.season.scene import Scene
from tests.wallet.scene import WITH_CASH, Bank, key
from tests.world import FIXTURE

SETTINGS = WITH_CASH | {"approval_above": 0}
MARKUP = '<b>Zoë</b> & "co" <img src=x>'
YEAR = datetime.now(UTC).year + 1
PLAYERS = "player_id,name,side,role,credits\n" + "\n".join(
    f"{each.id},{each.name},{each.side},{each.role},{each.credits / 10}" for each in FIXTURE.players
)


async def press(page, name, role="button"):
    await page.get_by_role(role, name=name, exact=True).click()


async def confirm(page, name, saying):
    """Press the first button of this name, read what it will do, and go ahead."""
    await page.get_by_role("button", name=name, exact=True).first.click()
    await expect(page.get_by_role("dialog")).to_contain_text(saying)
    await press(page.get_by_role("dialog"), name)


async def told(page, text):
    await expect(page.locator(".flash")).to_contain_text(text)
    await page.wait_for_load_state()


class Day:
    async def set_up(self, world):
        """Needs the worker."""
        self.world = world
        await self._matches()
        await self._money()
        await self._season()
        return self

    async def _matches(self):
        world, resources = self.world, self.world.resources
        self.open = await world.match(FIXTURE._replace(title="Otters v Owls"))
        self.live = await two_providers(world)
        self.waiting = await world.match(FIXTURE._replace(title="Foxes v Herons"))
        for match, count in ((self.open, 23), (self.live, 31), (self.waiting, 7)):
            mega = await world.template(
                match,
                "Mega",
                fee=4_900,
                spots=40,
                prizes=(100_000, 50_000, 20_000),
                kind="guaranteed",
            )
            duel = await world.template(match, "Head-to-head", max_contests=99)
            users = await world.users(count, match, coins=10_000)
            await asyncio.gather(*(world.join_many(user, [(mega, 1), (duel, 1)]) for user in users))
        self.player = users[0]
        so_far = EVENTS[: EVENTS.index(BALLS[40])]
        other = [replace(SINGLE, runs=4) if each == SINGLE else each for each in so_far]
        await ingest(resources, self.live.id, sent(*so_far), "first")
        stranger = replace(theirs(other[-1])[0].event, batter="x-debutant")
        await ingest(resources, self.live.id, theirs(*other[:-1]) + sent(stranger), "second")
        await world.play(self.waiting)
        await world.reaches(world.matchday.settling.pipeline, self.waiting.id, "waiting")

    async def _money(self):
        self.bank = bank = await Bank.open(self.world)
        (self.customer,) = await create_users(self.world.resources.core, [MARKUP], "a hash")
        await bank.verify(self.customer)
        await bank.deposit(self.customer, 19_000)
        for amount in (6_000, 7_000):
            await bank.withdraw(self.customer, amount)
        new = NewAdjustment("deposit", 250, MARKUP, "INR")
        await adjustments.propose(bank.resources, bank.first, key(), self.customer, new)

    async def _season(self):
        self.season = scene = await Scene(self.world).open(managers=4)
        await scene.close(1)
        damage = "UPDATE weeks SET record = set_byte(record, 1, 200) WHERE manager = 3"
        await scene.database.fetch(damage)
        await scene.play.gameweeks.rescore(None, scene.id)
        await scene.finish(1)
        await scene.settled(1, "waiting")
