"""The open databases, Valkey and store that one process works with."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import asyncpg
import numpy as np
from numpy.typing import NDArray

from matchday.engine.errors import Unavailable
from matchday.infra import locations, schema
from matchday.infra.dask_cluster import Cluster
from matchday.infra.database import Database
from matchday.infra.locations import Location
from matchday.infra.settings import Settings
from matchday.infra.store import Store, open_store
from matchday.infra.valkey import Valkey

Result = TypeVar("Result")
UserIds = TypeVar("UserIds", int, NDArray[np.int64])

FIRST_CONTACT_SECONDS = 2


@dataclass(frozen=True)
class Resources:
    settings: Settings
    core: Database
    shards: list[Database]
    season: Database
    season_reader: Database  # For display only: it may lag.
    valkey: Valkey
    store: Store
    cluster: Cluster

    @property
    def databases(self) -> list[Database]:
        return [self.core, *self.shards, self.season]

    def shard_number(self, user_id: UserIds) -> UserIds:
        """Where a user's wallet, teams and entries live. Works on whole arrays too."""
        return user_id % len(self.shards)

    def shard_of(self, user_id: int) -> Database:
        return self.shards[self.shard_number(user_id)]

    def by_shard(self, user_ids: Iterable[int]) -> dict[Database, list[int]]:
        grouped = defaultdict(list)
        for user_id in sorted(user_ids):
            grouped[self.shard_of(user_id)].append(user_id)
        return grouped

    async def on_every_shard(self, work: Callable[[Database], Awaitable[Result]]) -> list[Result]:
        """Run side by side. One shard's failure is raised only once the others have finished."""
        tasks = [asyncio.ensure_future(work(shard)) for shard in self.shards]
        await asyncio.gather(*tasks, return_exceptions=True)
        return [task.result() for task in tasks]


@asynccontextmanager
async def open_resources(settings: Settings) -> AsyncIterator[Resources]:
    """`settings` names its servers: see `locations.with_servers`."""
    installation = await schema.read_installation(settings)
    if installation is None:
        raise schema.not_initialised("core")
    async with AsyncExitStack() as stack:

        async def connect(location: Location) -> Database:
            vet = partial(schema.vet, location, installation)
            database = Database(location.name, location.url, settings.pool_size, vet)
            await stack.enter_async_context(database)
            # A misplaced database stops the start. One that is down is vetted when it returns.
            try:
                with suppress(Unavailable, TimeoutError):
                    await asyncio.wait_for(database.fetchval("SELECT 1"), FIRST_CONTACT_SECONDS)
            except asyncpg.PostgresError as error:
                raise schema.cannot_open(location, error) from error
            return database

        valkey = Valkey(settings.valkey_url or "", installation.id)
        stack.push_async_callback(valkey.client.aclose)
        listening = asyncio.create_task(valkey.listen())
        stack.push_async_callback(asyncio.wait, [listening])
        stack.callback(listening.cancel)
        season = locations.season(settings)
        yield Resources(
            settings,
            await connect(locations.core(settings)),
            [await connect(each) for each in locations.shards(settings, installation.shards)],
            await connect(season),
            await connect(replace(season, url=settings.season_reader_url or season.url)),
            valkey,
            open_store(settings.store_url or str(settings.data_dir.resolve() / "store")),
            await stack.enter_async_context(Cluster(settings.dask_scheduler)),
        )
