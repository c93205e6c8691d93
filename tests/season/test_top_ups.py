import asyncio
from contextlib import nullcontext

import pytest

from matchday.infra.settings.money import CashRules
from matchday.wallet import rewards
from tests.world import refused


@pytest.fixture
def overrides():
    return {"cash": {"INR": CashRules(regions={"IN"})}}


@pytest.mark.parametrize("guarded", [True, False])
async def test_a_reward_is_topped_up_once_and_never_by_an_older_run(world, monkeypatch, guarded):
    (user,) = await world.users(1, coins=0)

    async def pay(run, amount, currency="coins", prize=7):
        where = world.resources.settings, world.resources.shard_of(user)
        return (await rewards.top_up(*where, prize, run, currency, {user: amount}))[user]

    assert await asyncio.gather(*(pay(1, 100) for _ in range(4))) == [100] * 4
    assert await asyncio.gather(*(pay(3, 150) for _ in range(4))) == [150] * 4
    assert await pay(4, 20) == 150
    if not guarded:
        monkeypatch.setattr(rewards, "_refuse_older", lambda *_: None)
    with refused("older_run") if guarded else nullcontext():
        await pay(2, 900)
    assert await world.wallet(user) == (0, 0, 150 if guarded else 900)
    assert await pay(1, 100, "INR", prize=8) == 0  # The user is not verified for cash.
