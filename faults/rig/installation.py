"""A whole installation in a temporary folder: two database servers, two APIs and two workers."""

import asyncio
import secrets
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
from faults.rig.servers import Postgres, reserved_port
from faults.rig.valkeys import Valkey, WatchedValkey
from matchday.app.matchday import open_matchday
from matchday.audit.auditing import run_audit
from matchday.infra import schema
from matchday.infra.settings import Settings
from matchday.infra.settings.money import CashRules
from matchday.users.people import Role, create_users, set_roles
from matchday.users.profiles import Verification
from matchday.wallet.verification import verify

USERS = 16  # Few, so that they meet in contests and race with themselves.
MEMORY = Path("/dev/shm")
# Each server has a shard and one other database, so a crash leaves half of every step possible.
SERVER_OF = {"core": 0, "shard_0": 0, "shard_1": 1, "season": 1}
BLANK = "blank"
TUNING = (
    "ALTER SYSTEM SET wal_writer_delay = '10s'",  # A crash then loses more of what is unflushed.
    "ALTER SYSTEM SET shared_buffers = '32MB'",  # A restart has less to set up.
)


class Servers:
    """They hold a blank installation, of which each round takes a copy, one round at a time."""

    staff: Person
    users: list[Person]

    def __init__(self, folder: Path, with_sentinel: bool) -> None:
        self.folder = folder
        self.postgres = [Postgres(folder / name) for name in "ab"]
        self.valkey = (WatchedValkey if with_sentinel else Valkey)(folder)

    def settings(self, prefix: str) -> Settings:
        core, *shards, season = (
            self.postgres[server].url_by_wire(f"{prefix}_{name}")
            for name, server in SERVER_OF.items()
        )
        return Settings.model_construct(
            data_dir=self.folder / prefix,
            database_url=core,
            shard_urls=shards,
            season_url=season,
            **self.valkey.settings,
            pool_size=6,
            job_takeover_seconds=2,
            season_cron="* * * * * */3",
            season_retry_seconds=0.5,
            cash={CASH: CashRules.model_validate({"regions": ["IN"], "review_above": 10**9})},
        )

    async def copy_blank(self, prefix: str) -> Places:
        await self.valkey.flush()
        urls = []
        for name, number in SERVER_OF.items():
            server = self.postgres[number].server
            copy = f"CREATE DATABASE {prefix}_{name} TEMPLATE {BLANK}_{name} STRATEGY file_copy"
            await _execute(server.url("postgres"), copy)
            urls.append(server.url(f"{prefix}_{name}"))
        return Places(urls[0], urls[1:-1], urls[-1], self.folder / prefix / "store")


@dataclass(frozen=True)
class Installation:
    servers: Servers
    settings: Settings
    places: Places  # These go round the wires.
    apis: list[Node]
    workers: list[Node]

    @property
    def nodes(self) -> list[Node]:
        return self.apis + self.workers

    async def audit(self) -> list[str]:
        """What Matchday's own audit finds."""
        async with open_matchday(self.settings) as matchday:
            return [str(each) for each in await run_audit(matchday.resources) if each.breaches]


@asynccontextmanager
async def running_servers(*, with_sentinel: bool = False) -> AsyncIterator[Servers]:
    async with AsyncExitStack() as stack:
        servers = Servers(Path(stack.enter_context(_temporary_folder())), with_sentinel)
        async with asyncio.TaskGroup() as starting:
            for each in (*(each.running() for each in servers.postgres), servers.valkey.running()):
                starting.create_task(stack.enter_async_context(each))
        for postgres in servers.postgres:
            await _execute(postgres.server.url("postgres"), *TUNING, "SELECT pg_reload_conf()")
        await schema.migrate(servers.settings(BLANK), create=True)
        servers.staff, *servers.users = await _people(servers.settings(BLANK))
        yield servers


@asynccontextmanager
async def installed(servers: Servers, without: str | None) -> AsyncIterator[Installation]:
    prefix = f"round_{secrets.token_hex(4)}"
    settings, places = servers.settings(prefix), await servers.copy_blank(prefix)
    if without:
        for url in places.shards:
            await _execute(url, *GUARDS[without].shard_sql)
    numbers = (1,) if without else (1, 2)  # No guard's faults call for a second process.
    async with AsyncExitStack() as stack:
        apis = [Node(f"api {n}", settings, reserved_port(stack), without) for n in numbers]
        workers = [Node(f"worker {n}", settings, None, without) for n in numbers]
        for node in apis + workers:
            await stack.enter_async_context(node.running())
        yield Installation(servers, settings, places, apis, workers)


async def _execute(url: str, *statements: str) -> None:
    connection = await asyncpg.connect(url)
    try:
        for statement in statements:
            await connection.execute(statement)
    finally:
        await connection.close()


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
