import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from matchday.contests import joining
from matchday.feed.ingestion import ingest
from matchday.infra import barrier
from matchday.matches import deadlines
from matchday.matches.fate import abandon_match
from matchday.matches.match import load_match
from matchday.simulation import crowd
from tests.races import Pause, someone_waits
from tests.world import FIXTURE, refused, until


async def state_of(world, match):
    return (await load_match(world.resources.core, match.id)).state


@pytest.mark.parametrize("guarded", [True, False])
async def test_a_join_that_waited_for_the_closer_sees_the_close(world, monkeypatch, guarded):
    match = await world.match()
    duel = await world.template(match, max_contests=2)
    (user,) = await world.users(1, match)
    await world.join(user, duel)
    if not guarded:  # One snapshot, taken before the wait, as a single statement would have.
        shared = (
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT pg_advisory_xact_lock_shared"
        )
        monkeypatch.setattr(
            barrier, "shared", lambda db, scope: db.transaction(f"{shared}({scope})")
        )
    shard = world.resources.shard_of(user)
    async with barrier.exclusive(shard, match.id) as closer:
        await closer.execute("UPDATE gates SET closed_at = now()")
        waiting = asyncio.create_task(world.join(user, duel))
        await someone_waits(shard)
    (result,) = await asyncio.gather(waiting, return_exceptions=True)
    assert getattr(result, "code", "joined") == ("deadline_passed" if guarded else "joined")


async def test_a_join_that_waited_past_the_deadline_is_late(world):
    match = await world.match()
    duel = await world.template(match)
    (user,) = await world.users(1, match)
    shard = world.resources.shard_of(user)
    async with barrier.exclusive(shard, match.id) as holder:
        waiting = asyncio.create_task(world.join(user, duel))
        await someone_waits(shard)
        # Later than the start of the join's transaction, which is what now() would give it.
        await holder.execute("UPDATE gates SET deadline = clock_timestamp()")
    with refused("deadline_passed"):
        await waiting


@pytest.mark.parametrize("guarded", [True, False])
async def test_overlapping_writers_cannot_starve_the_closer(world, monkeypatch, guarded):
    match, shard = await world.match(), world.resources.shards[0]
    if not guarded:
        rows = "SELECT FROM gates FOR SHARE"
        monkeypatch.setattr(barrier, "shared", lambda database, _: database.transaction(rows))

    async def later_writer():
        async with barrier.shared(shard, match.id) as connection:
            return (await barrier.read_gate(connection, match.id)).is_open

    async with barrier.shared(shard, match.id):
        closing = asyncio.create_task(barrier.close(shard, match.id))
        await someone_waits(shard)
        writer = asyncio.create_task(later_writer())
        await (someone_waits(shard, count=2) if guarded else writer)
    await closing
    jumped_the_queue = await writer
    assert jumped_the_queue != guarded


async def test_a_stalled_join_is_cut_off_and_the_match_closes(world, monkeypatch):
    monkeypatch.setattr(barrier, "STALL_SECONDS", 1)
    match = await world.match()
    duel = await world.template(match)
    (user,) = await world.users(1, match)
    stalled = Pause(monkeypatch, joining, "write")
    join = asyncio.create_task(world.join(user, duel))
    await stalled.reached.wait()
    await deadlines.close_match(world.resources, None, match.id)
    assert await state_of(world, match) == "closed"
    stalled.go()
    with refused("database_unavailable"):
        await join
    assert await world.wallet(user) == (0, 1000, 0)


async def test_a_node_that_has_not_heard_of_the_close_cannot_edit_a_team(world):
    match = await world.match()
    (user,) = await world.users(1, match)
    before = await world.rows("SELECT lineup FROM teams")
    await barrier.close(world.resources.shard_of(user), match.id)
    with refused("deadline_passed"):
        await world.matchday.teams.save(user, match.id, 1, *world.picks(match))
    assert await world.rows("SELECT lineup FROM teams") == before


@pytest.mark.parametrize("guarded", [True, False])
async def test_abandoning_refunds_a_join_that_was_in_flight(world, worker, monkeypatch, guarded):
    match = await world.match()
    duel = await world.template(match)
    first, slow = await world.users(2, match)
    await world.join(first, duel)
    if not guarded:
        monkeypatch.setattr(barrier, "exclusive", lambda database, _: database.transaction())
    monkeypatch.setattr(barrier, "STALL_SECONDS", 60)
    claimed = Pause(monkeypatch, joining, "write")
    join = asyncio.create_task(world.join(slow, duel))
    await claimed.reached.wait()
    abandoning = asyncio.create_task(abandon_match(world.resources, None, match.id))
    settled = world.reaches(world.matchday.settling.pipeline, match.id)
    await (someone_waits(world.resources.shard_of(slow)) if guarded else settled)
    claimed.go()
    await asyncio.gather(join, abandoning, *[settled] * guarded)
    assert await world.wallet(first) == (0, 1000, 0)
    assert await world.wallet(slow) == (0, 1000 if guarded else 900, 0)


async def test_nothing_is_revealed_until_every_shard_has_closed(world, worker, http):
    match = await world.match()
    duel = await world.template(match)
    for user in await world.users(2, match):
        await world.join(user, duel)
    closed, busy = world.resources.shards
    board = f"/matches/{match.id}/contests/{duel.id}/1/leaderboard"
    async with busy.transaction(f"SELECT pg_advisory_xact_lock_shared({match.id})"):
        closing = asyncio.create_task(deadlines.close_match(world.resources, None, match.id))
        await until(lambda: closed.fetchval("SELECT closed_at FROM gates"))
        assert await state_of(world, match) == "closing"
        assert await world.matchday.sealing.pipeline.latest(world.resources.core, match.id) is None
        assert (await http.get(board, follow_redirects=True)).json()["code"] == "not_sealed"
    await closing
    await world.reaches(world.matchday.sealing.pipeline, match.id)
    assert (await http.get(board, follow_redirects=True)).json()["entries"] == 2


async def test_a_deadline_moves_while_open_and_then_closes_the_match_by_itself(world, worker):
    match = await world.match()
    duel = await world.template(match)
    (user,) = await world.users(1, match)
    now = datetime.now(UTC)
    await deadlines.move_deadline(world.resources, None, match.id, now + timedelta(days=1))
    await deadlines.close_when_due(world.resources, deadlines.DeadlineDue(match.id, 1))
    await world.join(user, duel)  # The first deadline's job no longer counts.
    await deadlines.move_deadline(world.resources, None, match.id, now + timedelta(seconds=0.5))
    await world.reaches(world.matchday.sealing.pipeline, match.id)
    with refused("match_closed"):
        await deadlines.move_deadline(world.resources, None, match.id, now + timedelta(days=1))


async def test_the_first_ball_closes_the_match_and_a_team_sheet_does_not(world):
    match = await world.match()
    await ingest(world.resources, match.id, FIXTURE.events[:2])
    assert await state_of(world, match) == "open"
    await ingest(world.resources, match.id, FIXTURE.events[2:3])
    assert await state_of(world, match) == "closed"


async def test_a_player_added_after_the_team_sheet_is_marked_by_it(world, worker):
    debutant, reserve = FIXTURE.players[0], FIXTURE.players[12]
    earlier = [each for each in FIXTURE.players if each not in (debutant, reserve)]
    match = await world.match(FIXTURE._replace(players=earlier))
    await ingest(world.resources, match.id, FIXTURE.events[:2])
    await crowd.publish(world.matchday, FIXTURE, match.key)

    async def marks():
        found = [
            each.is_announced for each in (await load_match(world.resources.core, match.id)).players
        ]
        return None not in found and found[-2:]

    assert await until(marks) == [True, False]
