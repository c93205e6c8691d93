import asyncpg
import pytest

from matchday.app import retention
from matchday.app.duties import duties
from matchday.contests.templates import ContestId
from matchday.users.people import SignedUp
from tests.app.backup.scene import played_match, work

AGE = """
    UPDATE answers SET created_at = created_at - interval '{days} days';
    UPDATE runs SET updated_at = updated_at - interval '{days} days';
    UPDATE pgqueuer_log SET created = created - interval '{days} days'
"""
OTHER_ANSWERS = """
    INSERT INTO answers (user_id, key, request, status, body)
    SELECT 1, 'key-' || n, '', 409, '' FROM generate_series(1, 2000) n
"""


@pytest.fixture
def overrides():
    return {"approval_above": 0}


async def test_old_records_expire_and_the_rest_stay(world, monkeypatch):
    monkeypatch.setattr(retention, "PAGES_AT_ONCE", 3)
    monkeypatch.setattr(retention, "ROWS_AT_ONCE", 1)
    monkeypatch.setattr(retention, "RUNS_AT_ONCE", 1)
    resources, settling = world.resources, world.matchday.settling
    core = resources.core

    async def after(days):
        for own in duties(world.matchday):
            async with own.database.connection() as connection:
                await connection.execute(AGE.format(days=days))
        for own in duties(world.matchday):
            await own.crons["expire"][1]()
        await work(world)

    async def plans():
        return {plan for (plan,) in await world.rows("SELECT plan_id FROM plan_batches")}

    match, users = await played_match(world)
    await work(world)
    discarded = (await settling.progress(match.id)).plan_id
    await world.matchday.cancellations.cancel(None, match.id, ContestId(1, 1))
    await work(world)
    paid = (await settling.progress(match.id)).plan_id
    await world.matchday.money.grants.welcome(SignedUp(users[0]))
    await resources.season.fetch(OTHER_ANSWERS)
    coming = await world.match()
    template = await world.template(coming, spots=5)
    (user,) = await world.users(1, coming)
    entry = await world.join(user, template, key="once")
    with pytest.raises(asyncpg.RestrictViolationError):
        await world.rows("DELETE FROM plan_batches")

    await after(6)
    assert await plans() == {discarded, paid}
    logged = await core.fetchval(
        "SELECT max(id) FROM pgqueuer_log WHERE created < now() - '1d'::interval"
    )

    await after(2)
    assert await plans() == {paid}
    assert await core.fetch("SELECT FROM run_chunks") == []
    assert await core.fetchval("SELECT min(id) FROM pgqueuer_log") > logged
    assert await world.join(user, template, key="once") == entry

    await after(21)
    assert await resources.season.fetchval("SELECT count(*) FROM answers") == 2000
    recent = await world.template(coming)
    await world.join(user, recent, key="recent")
    await after(2)
    assert await resources.season.fetch("SELECT FROM answers") == []
    assert sorted(await world.rows("SELECT key FROM answers")) == [("recent",), ("sign-up coins",)]
    before = await world.wallet(users[0])
    await world.matchday.money.grants.welcome(SignedUp(users[0]))
    assert await world.wallet(users[0]) == before
    assert await world.breaches() == []
