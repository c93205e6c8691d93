"""Restoring beside a test's own installation, and running jobs one at a time."""

import asyncio
import secrets
from contextlib import asynccontextmanager

import asyncpg
import msgspec

from matchday.app.backup.manifest import read_checked
from matchday.app.backup.restoring import restore_backup
from matchday.app.duties import duties
from matchday.app.matchday import open_matchday
from matchday.infra import locations
from matchday.infra.runs import RunChunk
from matchday.matches.deadlines import close_match
from tests.fixtures import SUFFIXES
from tests.world import World

DUE = "SELECT id, entrypoint, payload FROM pgqueuer WHERE execute_after <= now() ORDER BY id"
WALLETS = "SELECT user_id, currency, bonus, deposit, winnings FROM wallets ORDER BY 1, 2"


@asynccontextmanager
async def elsewhere(settings):
    """Settings for databases and a store that do not exist yet, and the same Valkey."""
    name = f"restored_{secrets.token_hex(8)}"
    url = locations.with_database(settings.database_url, name)
    try:
        yield settings.model_copy(
            update={"database_url": url, "data_dir": settings.data_dir / name}
        )
    finally:
        admin = await asyncpg.connect(locations.with_database(url, "postgres"))
        for suffix in SUFFIXES:
            await admin.execute(f"DROP DATABASE IF EXISTS {name}{suffix} WITH (FORCE)")
        await admin.close()


@asynccontextmanager
async def restored(settings, folder, **changes):
    """A world of the backup. `changes` are made to its manifest."""
    async with elsewhere(settings) as new:
        await restore_backup(new, folder, msgspec.structs.replace(read_checked(folder), **changes))
        async with open_matchday(new) as matchday:
            yield World(matchday)


async def work(world, until_stage=None):
    """Do every job that is due, in order, and stop before the first chunk of a stage."""
    is_idle = False
    while not is_idle:
        is_idle = True
        for own in duties(world.matchday):
            kinds = {kind.__name__: kind for kind in own.handlers}
            for job_id, name, payload in await own.database.fetch(DUE):
                job = msgspec.json.decode(payload, type=kinds[name])
                if isinstance(job, RunChunk) and job.stage == until_stage:
                    return job
                await own.handlers[kinds[name]](job)
                await own.database.fetch("DELETE FROM pgqueuer WHERE id = $1", job_id)
                is_idle = False
    assert until_stage is None, f"Nothing reached {until_stage}."
    return None


async def played_match(world):
    """Four users on two shards, all of whom win something. No job has run yet."""
    match = await world.match()
    template = await world.template(match, spots=4, prizes=(150, 100, 70, 40))
    users = await world.users(4, match)
    await asyncio.gather(*(world.join(user, template) for user in users))
    await close_match(world.resources, None, match.id)
    await world.play(match)
    return match, users
