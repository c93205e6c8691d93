"""The deadline barrier, for matches and gameweeks alike.

Each database that takes writes under a deadline has a gate for it. A writer holds the gate's lock
shared, and closing takes it exclusively, so every write either committed before the close or sees
it. The locks are advisory because those queue fairly: overlapping `FOR SHARE` holders would starve
the closer.
"""

from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import NamedTuple

from matchday.engine.errors import Unavailable
from matchday.infra.database import Connection, Database
from matchday.infra.statements import Statement, read

# A holder that stalls is cut off, well before those who wait for it give up.
STALL_SECONDS = 5
# The exclusive holder may sit idle here while it counts rows in another database.
EXCLUSIVE_STALL_SECONDS = 30


class Gate(NamedTuple):
    is_open: bool  # Neither closed nor past its deadline, by the database's clock.
    is_closed: bool
    epoch: int  # Changes whenever something derived from the guarded rows is rebuilt.


def shared(database: Database, scope: int) -> AbstractAsyncContextManager[Connection]:
    """A writer's transaction. It must read the `gate` in a later statement before it writes."""
    # A writer's statements are index probes whatever their arguments, so are planned only once.
    return _holding(
        database,
        "SET LOCAL plan_cache_mode = force_generic_plan; "
        f"SELECT pg_advisory_xact_lock_shared({scope:d})",
        STALL_SECONDS,
    )


def exclusive(database: Database, scope: int) -> AbstractAsyncContextManager[Connection]:
    """A transaction that starts once every writer in flight has ended, and holds back new ones."""
    return _holding(database, f"SELECT pg_advisory_xact_lock({scope:d})", EXCLUSIVE_STALL_SECONDS)


def _holding(
    database: Database, lock: str, stall_seconds: int
) -> AbstractAsyncContextManager[Connection]:
    return database.transaction(
        f"SET LOCAL idle_in_transaction_session_timeout = '{stall_seconds}s'; {lock}"
    )


def gate(scope: int) -> Statement:
    """Reads what `as_gate` needs."""
    return Statement(
        """
        SELECT (closed_at IS NULL AND clock_timestamp() < deadline, closed_at IS NOT NULL, epoch)
        FROM gates WHERE scope = $1
        """,
        (scope,),
    )


def as_gate(found: tuple[bool, bool, int] | None) -> Gate:
    """Interpret what `gate` read."""
    if found is None:
        raise Unavailable("not_open_yet", "This is still being published. Try again shortly.")
    return Gate(*found)


async def read_gate(connection: Connection, scope: int) -> Gate:
    (found,) = await read(connection, gate(scope))
    return as_gate(found)


async def set_deadline(
    connection: Connection, scope: int, deadline: datetime, version: int
) -> None:
    """Open a gate or move its deadline. Old news, and any news for a closed gate, is ignored."""
    await connection.execute(
        """
        INSERT INTO gates (scope, deadline, version) VALUES ($1, $2, $3)
        ON CONFLICT (scope) DO UPDATE SET deadline = $2, version = $3
        WHERE gates.version < $3 AND gates.closed_at IS NULL
        """,
        scope,
        deadline,
        version,
    )


async def set_epoch(connection: Connection, scope: int, epoch: int) -> None:
    await connection.execute("UPDATE gates SET epoch = $2 WHERE scope = $1", scope, epoch)


async def close(database: Database, scope: int) -> None:
    """When this returns, nothing that the gate guards in this database can change again."""
    async with exclusive(database, scope) as connection:
        await connection.execute(
            """
            INSERT INTO gates (scope, deadline, version, closed_at) VALUES ($1, now(), 0, now())
            ON CONFLICT (scope) DO UPDATE SET closed_at = clock_timestamp()
            WHERE gates.closed_at IS NULL
            """,
            scope,
        )
