import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from matchday.engine.season.rules import Chip
from matchday.infra import barrier
from matchday.season import squads
from matchday.season.actions import SetChip
from matchday.season.catalog import Catalogs, scope
from tests.world import refused, until


async def test_refusals_name_their_cause_and_a_free_hit_reverts(scene, world):
    await scene.open(1)
    (user,) = scene.users
    (stranger,) = await world.users(1, coins=0)
    entry = await scene.entry()
    with refused("already_entered"):
        await scene.act(user, entry)
    with refused("duplicate_player"):
        await scene.act(stranger, replace(entry, players=entry.players[:1] + entry.players[:14]))
    with refused("gameweek_not_open"):
        await scene.act(stranger, replace(entry, gameweek=2))
    with refused("not_entered"):
        await scene.squad(stranger)

    swap = await scene.swap(user)
    done = await scene.act(user, swap, "once")
    late = await scene.swap(user)
    await scene.close(1)
    assert await scene.act(user, swap, "once") == done
    with refused("idempotency_key_reused"):
        await scene.act(user, late, "once")
    with refused("gameweek_closed"):
        await scene.act(user, late)

    before, swap = await scene.squad(user), await scene.swap(user, 5, Chip.free_hit)
    scene.provider.elements[swap.moves[0].player_in - 1]["now_cost"] -= 1
    await scene.feed()
    with refused("stale_price"):
        await scene.act(user, swap)
    assert await scene.squad(user) == before
    await scene.act(user, await scene.swap(user, 5, Chip.free_hit))
    await scene.close(2)
    after = await scene.squad(user)
    assert (after.players, after.bank) == (before.players, before.bank)
    with refused("chip_used"):
        await scene.chip(user, Chip.free_hit)
    await scene.act(user, await scene.swap(user, 1))
    assert (await scene.act(user, await scene.swap(user, 2))).hit == 4

    await world.rows(
        "INSERT INTO profiles (user_id, paused_until) VALUES ($1, now() + '1 day')", user
    )
    with refused("timed_out"):
        await scene.chip(user, Chip.bench_boost)


@pytest.mark.parametrize("guarded", [True, False])
async def test_two_nodes_cannot_both_change_one_squad_version(scene, world, monkeypatch, guarded):
    await scene.open(1)
    await scene.close(1)
    (user,) = scene.users
    both = await scene.swap(user), SetChip(gameweek=2, version=1, chip=Chip.bench_boost)
    meeting, read_weeks = asyncio.Barrier(2), squads.stored_weeks

    async def read_together(*arguments):
        found = await read_weeks(*arguments)
        with suppress(TimeoutError):
            await asyncio.wait_for(meeting.wait(), 0.3 if guarded else 4)
        return found

    async def no_lock(*_):
        return {user: 1}

    monkeypatch.setattr(squads, "stored_weeks", read_together)
    if not guarded:
        monkeypatch.setattr(squads, "lock_managers", no_lock)
    acts = [
        squads.Squads(world.resources, Catalogs()).act(user, f"key-{n}", scene.id, action)
        for n, action in enumerate(both)
    ]
    answers = await asyncio.gather(*acts, return_exceptions=True)
    codes = [getattr(answer, "code", "accepted") for answer in answers]
    assert sorted(codes) == ["accepted", "stale_squad" if guarded else "accepted"]


@pytest.mark.parametrize("guarded", [True, False])
async def test_closing_waits_for_an_entry_in_flight(scene, monkeypatch, guarded):
    await scene.open()
    decided, release, write = asyncio.Event(), asyncio.Event(), squads.write

    async def slow_write(*arguments):
        decided.set()
        await release.wait()
        await write(*arguments)

    monkeypatch.setattr(squads, "write", slow_write)
    if not guarded:
        monkeypatch.setattr(barrier, "shared", lambda database, _: database.transaction())
    entering = asyncio.create_task(scene.enter(1))
    await decided.wait()
    closing = asyncio.create_task(scene.close(1))
    await asyncio.wait([closing], timeout=0.3 if guarded else None)
    release.set()
    await asyncio.gather(entering, closing)
    assert (await scene.catalog()).gameweek(1).managers == (1 if guarded else 0)


async def test_a_deadline_passes_and_a_close_cut_short_is_finished_with_no_worker(scene):
    await scene.open(1)
    swap = await scene.swap(scene.users[0])
    scene.provider.events[0]["deadline_time"] = datetime.now(UTC) + timedelta(seconds=0.5)
    await scene.feed()

    async def passed():
        return (await scene.squad(scene.users[0])).gameweek == 2

    await until(passed)
    with refused("gameweek_closed"):
        await scene.act(scene.users[0], swap)

    await barrier.close(scene.database, scope(scene.id, 2))
    assert (await scene.squad(scene.users[0])).gameweek == 3
