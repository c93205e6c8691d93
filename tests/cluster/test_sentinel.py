import asyncio
import signal
from contextlib import suppress

import pytest

from matchday.app.matchday import open_matchday
from matchday.contests.spots import Spots
from matchday.engine.errors import Unavailable
from matchday.infra.throttle import throttle
from tests.world import refused, until

pytestmark = pytest.mark.cluster


@pytest.fixture
def overrides(sentinel):
    return sentinel.settings


async def test_counters_throttles_and_signals_follow_a_promotion_that_lost_writes(
    world, settings, sentinel
):
    valkey, heard = world.resources.valkey, []
    valkey.on("test", heard.append)
    guarded, unguarded = matches = [await world.match(), await world.match()]
    scenes = [(await world.template(match), await world.users(3, match)) for match in matches]
    for duel, users in scenes:
        await world.join(users[0], duel)
    await throttle(valkey, "2/hour", "sign in", "someone")
    await asyncio.to_thread(sentinel.stop_replicating)
    for duel, users in scenes:
        await world.join(users[1], duel)
    # Frozen, it closes no connection, so only the Sentinel can say that it has been replaced.
    await asyncio.to_thread(sentinel.fail_over, signal.SIGSTOP)

    async def read_counters():
        with suppress(Unavailable):
            return await Spots(valkey, guarded.id).read()

    (duel, users), (other_duel, other_users) = scenes
    epoch, books = await until(read_counters)
    assert (epoch, books[duel.id].taken) == (None, 1)
    with refused("contest_full"):
        await world.join(users[2], duel)

    # The control: counters that pass for the new server's own sell the lost spot again.
    history = sentinel.replica.info("replication")["master_replid"]
    sentinel.replica.hset(valkey.key(f"spots:{{{unguarded.id}}}"), "history", history)
    await world.join(other_users[2], other_duel)
    await world.matchday.reconciler.sweep()
    assert (await world.entries(unguarded, other_users[2]))[0].outcome == "overfilled"

    await throttle(valkey, "2/hour", "sign in", "someone")
    with refused("too_many_tries"):
        await throttle(valkey, "2/hour", "sign in", "someone")
    async with open_matchday(settings) as other_node:

        async def is_heard():
            await other_node.resources.valkey.signal("test", 7)
            return 7 in heard

        await until(is_heard)
    assert await world.breaches() == []
