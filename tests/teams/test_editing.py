"""Saves that are sent more than once."""

import asyncio

import msgspec
import pytest

from matchday.matches.deadlines import close_match
from matchday.teams.picks import encode
from tests.world import refused


@pytest.mark.parametrize("has_keys", [True, False], ids=["guarded", "control"])
async def test_a_late_copy_of_an_old_save_does_not_undo_a_newer_one(world, http, has_keys):
    match = await world.match()
    (user,) = await world.users(1)
    old, new = world.picks(match, 2)
    for picks, key in ((old, "first"), (new, "second"), (old, "first")):
        reply = await http.put(
            f"/matches/{match.id}/teams/1",
            json=msgspec.to_builtins(picks),
            headers=world.headers(user, key if has_keys else None),
        )
        assert reply.status_code == 204
    kept = await world.rows("SELECT lineup, backups FROM teams")
    assert kept == [encode(match, new if has_keys else old)]


async def test_each_save_in_a_batch_gets_its_own_first_answer_even_after_the_deadline(world):
    match = await world.match()
    retrying, keyless, reusing = (await world.users(6))[::2]  # All on one shard.
    old, new = world.picks(match, 2)

    def save(user, picks, key=None):
        return world.matchday.teams.save(user, match.id, 1, picks, key)

    await asyncio.gather(save(retrying, old, "a"), save(keyless, old), save(reusing, old, "a"))
    told = await asyncio.gather(
        save(retrying, old, "a"),
        save(keyless, new),
        save(reusing, new, "a"),
        return_exceptions=True,
    )
    assert [each and each.code for each in told] == [None, None, "idempotency_key_reused"]
    await close_match(world.resources, None, match.id)
    await save(retrying, old, "a")
    with refused("deadline_passed"):
        await save(retrying, new, "b")
    kept = await world.rows("SELECT lineup, backups FROM teams ORDER BY user_id")
    assert kept == [encode(match, picks) for picks in (old, new, old)]
