import asyncio

from matchday.app.matchday import open_matchday
from matchday.infra import locations, schema
from matchday.infra.settings import load_settings
from tests.world import refused


async def start(settings, **changes):
    async with open_matchday(settings.model_copy(update=changes)):
        pass


async def test_two_inits_at_once_make_one_installation(settings):
    fresh = settings.model_copy(
        update={"database_url": locations.with_database(settings.database_url, "twice")}
    )
    with refused("not_initialised"):
        await start(fresh)
    with refused("not_initialised"):
        await schema.migrate(fresh, create=False)
    first, second = await asyncio.gather(*(schema.migrate(fresh, create=True) for _ in range(2)))
    assert first == second == await schema.migrate(fresh, create=False)
    await start(fresh, shards=None)


async def test_settings_that_disagree_with_the_data_refuse_to_start(settings, servers, matchday):
    zero, one = (each.url for each in locations.shards(settings, 2))
    with refused("shard_count"):
        await start(settings, shards=3)
    with refused("wrong_database"):
        await start(settings, shard_urls=[one, zero])
    with refused("wrong_database"):
        await start(settings, shard_urls=[zero, locations.shards(servers, 2)[1].url])
    lost = settings.model_copy(update={"shard_urls": [zero, locations.with_database(one, "gone")]})
    with refused("not_initialised"):  # An empty shard in its place would hide the loss of wallets.
        await schema.migrate(lost, create=True)
    with refused("not_initialised"):
        await start(lost)

    shard = matchday.resources.shards[1]
    await shard.fetch(
        "UPDATE _pogo_migration SET migration_id = '9999_x' WHERE migration_id ~ 'teams$'"
    )
    with refused("schema_new"):
        await start(settings)
    await shard.fetch("DELETE FROM _pogo_migration WHERE migration_id = '9999_x'")
    with refused("schema_old"):
        await start(settings)


def test_a_bad_setting_is_named_and_its_value_is_not_shown(monkeypatch):
    monkeypatch.setenv("MATCHDAY_POOL_SIZE", "hunter2")
    with refused("bad_setting") as caught:
        load_settings()
    assert "MATCHDAY_POOL_SIZE" in caught.value.detail
    assert "hunter2" not in caught.value.detail
