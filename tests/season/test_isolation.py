"""The season database's troubles stay its own."""

from contextlib import AsyncExitStack

from matchday.app.duties import working
from matchday.app.matchday import open_matchday
from matchday.infra import locations
from matchday.season.seasons import list_seasons
from tests.season.scene import Scene
from tests.world import World, refused


async def join_and_pay(world):
    match = await world.match()
    (user,) = await world.users(1, match)
    await world.join(user, await world.template(match))
    assert await world.wallet(user) == (0, 900, 0)


async def test_joins_and_wallets_work_with_the_season_database_saturated_or_down(world, settings):
    async with AsyncExitStack() as held:
        for _ in range(settings.pool_size):
            await held.enter_async_context(world.resources.season.transaction())
        await join_and_pay(world)

    scene = await Scene(world).open(1)
    nowhere = f"postgresql:///season?host={settings.data_dir}"
    down = settings.model_copy(update={"season_url": nowhere})
    async with open_matchday(down) as matchday, working(matchday):
        await join_and_pay(World(matchday))
        with refused("database_unavailable"):
            await matchday.season.squads.squad(scene.users[0], scene.id)
    # Display has a URL and a pool of its own.
    apart = settings.model_copy(update={"season_reader_url": locations.season(settings).url})
    async with open_matchday(apart) as matchday, AsyncExitStack() as held:
        for _ in range(settings.pool_size - 1):
            await held.enter_async_context(matchday.resources.season.transaction())
        assert (await list_seasons(matchday.season.reader))[0].managers == 1
