"""A whole installation in a temporary folder: two database servers, two APIs and two workers."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import asyncpg

from faults.checker.stored import Places
from faults.clients.caller import CASH, Person
from faults.guards import GUARDS
from faults.rig.nodes import Node
from faults.rig.servers import Postgres, Valkey, reserved_port
from matchday.app.matchday import open_matchday
from matchday.audit.auditing import run_audit
from matchday.infra import schema
from matchday.infra.settings import Settings
from matchday.infra.settings.money import CashRules
from matchday.users.people import Role, create_users, set_roles
from matchday.users.profiles import Verification
from matchday.wallet.verification import verify

USERS = 24  # Few, so that they meet in contests and race with themselves.
MEMORY = Path("/dev/shm")
# Each server has a shard and one other database, so a crash leaves half of every step possible.
SERVER_OF = {"core": 0, "shard_0": 0, "shard_1": 1, "season": 1}


@dataclass(frozen=True)
class Installation:
    settings: Settings
    places: Places  # These go round the wires.
    postgres: list[Postgres]
    valkey: Valkey
    apis: list[Node]
    workers: list[Node]
    staff: Person
    users: list[Person]

    @property
    def nodes(self) -> list[Node]:
        return self.apis + self.workers

    async def audit(self) -> list[str]:
        """What Matchday's own audit finds."""
        async with open_matchday(self.settings) as matchday:
            return [str(each) for each in await run_audit(matchday.resources) if each.breaches]


@asynccontextmanager
async def installed(without: str | None) -> AsyncIterator[Installation]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(_temporary_folder()))
        postgres, valkey = [Postgres(folder / name) for name in "ab"], Valkey(folder)
        async with asyncio.TaskGroup() as starting:
            for running in (*(each.running() for each in postgres), valkey.running()):
                starting.create_task(stack.enter_async_context(running))

        core, *shards, season = (postgres[n].url_by_wire(name) for name, n in SERVER_OF.items())
        settings = Settings.model_construct(
            data_dir=folder,
            database_url=core,
            shard_urls=shards,
            season_url=season,
            valkey_url=valkey.url,
            pool_size=6,
            job_takeover_seconds=2,
            season_cron="* * * * * */3",
            season_retry_seconds=0.5,
            cash={CASH: CashRules.model_validate({"regions": ["IN"], "review_above": 10**9})},
        )
        await schema.migrate(settings, create=True)
        core, *shards, season = (postgres[n].server.url(name) for name, n in SERVER_OF.items())
        places = Places(core, shards, season, folder / "store")
        staff, *users = await _people(settings)
        for sql in GUARDS[without].shard_sql if without else ():
            for url in shards:
                connection = await asyncpg.connect(url)
                await connection.execute(sql)
                await connection.close()

        apis = [Node(f"api {n}", settings, reserved_port(stack), without) for n in (1, 2)]
        workers = [Node(f"worker {n}", settings, None, without) for n in (1, 2)]
        for node in apis + workers:
            await stack.enter_async_context(node.running())
        yield Installation(settings, places, postgres, valkey, apis, workers, staff, users)


def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """A killed server loses the same on a disk, where recovery would mostly wait for syncs."""
    in_memory = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 4 << 30
    return tempfile.TemporaryDirectory(prefix="matchday-faults-", dir=MEMORY if in_memory else None)


async def _people(settings: Settings) -> list[Person]:
    """An admin, then users who may play for cash. None has any money yet."""
    async with open_matchday(settings) as matchday:
        resources = matchday.resources
        ids = await create_users(resources.core, [f"fan-{n}" for n in range(USERS + 1)])
        await set_roles(resources.core, None, ids[0], [Role.admin])
        adult = Verification(born_on=date(1990, 1, 1), region="IN", is_verified=True)
        for user_id in ids[1:]:
            await verify(resources, None, user_id, adult)
        return [Person(user_id, matchday.tokens.issue(user_id).token) for user_id in ids]
