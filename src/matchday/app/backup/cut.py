"""Snapshots of every database that agree with one another, taken while work goes on.

A step that spans databases is decided in core or season, done on a shard, and then marked done
where it was decided, by finishing a job or a run's chunk. Two rules follow:

- Shards are read first, then season, then core. So whatever was done has its decision.
- Meanwhile no job or chunk can finish. So whatever is marked done was done.

What remains is a step that is decided and not marked done. Its job is in the backup, and may be
repeated. Joins and team edits touch neither table that is held, and never wait.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime
from typing import NamedTuple

import asyncpg

from matchday.app.backup.manifest import Dump
from matchday.engine.errors import Conflict, Unavailable
from matchday.infra import schema
from matchday.infra.database import Connection
from matchday.infra.locations import Location

PATIENCE_SECONDS = 60
RETRY_SECONDS = 0.2

# We give way long before PostgreSQL would look for a deadlock, and a stall of ours frees the jobs.
HOLD_JOBS = """
    BEGIN;
    SET LOCAL lock_timeout = '200ms';
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    LOCK run_chunks, pgqueuer IN SHARE MODE
"""
_BEGIN_READING = """
    BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL lock_timeout = '1s';
    SET LOCAL idle_in_transaction_session_timeout = 0
"""
# A snapshot does not keep a table from being dropped, as the results of old gameweek runs are.
_KEEP_TABLES = """
    SELECT format('LOCK %s IN ACCESS SHARE MODE', string_agg(quote_ident(tablename), ', '))
    FROM pg_tables WHERE schemaname = 'public'
"""


class Snapshot(NamedTuple):
    name: str  # For `pg_dump --snapshot`.
    taken_at: datetime
    dump: Dump


@asynccontextmanager
async def cut(
    every: Sequence[Location], installation: schema.Installation
) -> AsyncIterator[dict[Location, Snapshot]]:
    """The snapshots last, and no migration runs, until this is left."""
    async with AsyncExitStack() as stack:
        readers: dict[Location, Connection] = {}
        holders: list[Connection] = []
        for location in every:
            reader = await stack.enter_async_context(schema.connect(location, create=False))
            await reader.execute("SELECT pg_advisory_lock_shared($1)", schema.MIGRATION_LOCK)
            readers[location] = reader
            await _vet(location, installation, reader)
            if location.kind != "shard":
                holders += [await stack.enter_async_context(schema.connect(location, create=False))]
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while (snapshots := await _attempt(readers, holders)) is None:
            if time.monotonic() > give_up_at:
                raise Unavailable(
                    "backup_busy", "A long transaction holds the job queue. Try again."
                )
            await asyncio.sleep(RETRY_SECONDS)
        yield snapshots


async def _vet(location: Location, installation: schema.Installation, reader: Connection) -> None:
    """An older schema is backed up as it is, since that is wanted just before `migrate`."""
    try:
        await schema.vet_primary(location, installation, reader)
    except Conflict as error:
        if error.code != "schema_old":
            raise


async def _attempt(
    readers: dict[Location, Connection], holders: list[Connection]
) -> dict[Location, Snapshot] | None:
    snapshots: dict[Location, Snapshot] = {}
    try:
        for holder in holders:
            await holder.execute(HOLD_JOBS)
        for kind in ("shard", "season", "core"):
            own = [location for location in readers if location.kind == kind]
            taken = await asyncio.gather(*(take_snapshot(readers[each]) for each in own))
            snapshots |= dict(zip(own, taken, strict=True))
        for holder in holders:
            await holder.execute("ROLLBACK")  # Fails if the hold was lost on the way.
        for reader in readers.values():
            await reader.execute(await reader.fetchval(_KEEP_TABLES))
    except (asyncpg.LockNotAvailableError, asyncpg.UndefinedTableError):
        for connection in (*holders, *readers.values()):
            await connection.execute("ROLLBACK")
        return None
    return snapshots


async def take_snapshot(reader: Connection) -> Snapshot:
    await reader.execute(_BEGIN_READING)
    ((name, taken_at, migrations),) = await reader.fetch(
        """
        SELECT pg_export_snapshot(), now(),
            ARRAY (SELECT migration_id FROM _pogo_migration ORDER BY 1)
        """
    )
    return Snapshot(name, taken_at, Dump(reader.get_server_version().major, migrations))
