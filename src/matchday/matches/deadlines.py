"""A match goes open, closing, closed, and never back.

Core decides each step and commits a job with it. The job carries the step to every shard's gate.
Callers also try that at once, so that the job is the fallback and not the usual delay.
"""

from contextlib import suppress
from datetime import datetime
from typing import ClassVar

from matchday.engine.errors import Conflict, Unavailable
from matchday.infra import barrier, outbox, trail
from matchday.infra.database import Connection, Database
from matchday.infra.jobs import Job, enqueue
from matchday.infra.resources import Resources
from matchday.infra.statements import write
from matchday.matches.match import Match, announce_change, load_match, lock_match


class SpreadGate(Job, frozen=True):
    priority: ClassVar[int] = 10
    match_id: int
    change: str


class DeadlineDue(Job, frozen=True):
    priority: ClassVar[int] = 10
    match_id: int
    deadline_version: int


class MatchClosed(Job, frozen=True):
    """Every shard has closed, so picks are fixed and may be shown."""

    match_id: int


async def move_deadline(
    resources: Resources, actor_id: int | None, match_id: int, deadline: datetime
) -> None:
    async with resources.core.transaction() as connection:
        await move(connection, actor_id, await lock_match(connection, match_id), deadline)
    await spread_now(resources, match_id)


async def close_match(resources: Resources, actor_id: int | None, match_id: int) -> None:
    """Close now, whatever the deadline says."""
    async with resources.core.transaction() as connection:
        await begin_closing(connection, actor_id, await lock_match(connection, match_id))
    await spread_now(resources, match_id)


async def move(
    connection: Connection, actor_id: int | None, match: Match, deadline: datetime
) -> None:
    """`match` must be locked."""
    if match.state != "open":
        raise Conflict(
            "match_closed", f"Match {match.key} has closed, so its deadline cannot move."
        )
    await connection.execute(
        "UPDATE matches SET deadline = $2, deadline_version = deadline_version + 1 WHERE id = $1",
        match.id,
        deadline,
    )
    await schedule(connection, await load_match(connection, match.id))
    await trail.record(
        connection, actor_id, "match.deadline_moved", match.id, old=match.deadline, new=deadline
    )


async def schedule(connection: Connection, match: Match) -> None:
    now = await connection.fetchval("SELECT now()")
    await enqueue(connection, SpreadGate(match.id, f"deadline {match.deadline_version}"))
    await enqueue(
        connection,
        DeadlineDue(match.id, match.deadline_version),
        delay_seconds=max(0, (match.deadline - now).total_seconds()),
    )


async def begin_closing(connection: Connection, actor_id: int | None, match: Match) -> None:
    """`match` must be locked."""
    if match.state == "open":
        await connection.execute("UPDATE matches SET state = 'closing' WHERE id = $1", match.id)
        await enqueue(connection, SpreadGate(match.id, "closing"))
        await trail.record(connection, actor_id, "match.closing", match.id)


async def close_when_due(resources: Resources, due: DeadlineDue) -> None:
    async with resources.core.transaction() as connection:
        match = await lock_match(connection, due.match_id)
        if match.deadline_version == due.deadline_version:
            await begin_closing(connection, None, match)
    await spread_now(resources, due.match_id)


async def spread_now(resources: Resources, match_id: int) -> None:
    with suppress(Unavailable):  # The job that was committed with the change keeps trying.
        await spread(resources, match_id)


async def spread(resources: Resources, match_id: int) -> None:
    """Make every shard's gate agree with core."""
    await announce_change(resources, match_id)
    match = await load_match(resources.core, match_id)

    async def update(shard: Database) -> None:
        if match.state == "open":
            async with shard.connection() as connection:
                await barrier.set_deadline(
                    connection, match.id, match.deadline, match.deadline_version
                )
        else:
            await barrier.close(shard, match.id)

    await resources.on_every_shard(update)
    if match.state == "closing":
        async with resources.core.transaction() as connection:
            if await connection.fetchval(
                """
                UPDATE matches SET state = 'closed' WHERE id = $1 AND state = 'closing' RETURNING id
                """,
                match.id,
            ):
                await enqueue(connection, MatchClosed(match.id))
                await write(connection, outbox.publishing("match.closed", match_id=match.id))
        await announce_change(resources, match_id)
