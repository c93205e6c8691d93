"""How a match ends: with an approved plan, or abandoned. The match's lock decides between them."""

from matchday.infra import outbox, trail
from matchday.infra.database import Connection
from matchday.infra.jobs import Job, enqueue
from matchday.infra.resources import Resources
from matchday.infra.statements import write
from matchday.matches import deadlines
from matchday.matches.match import Match, lock_match


class MatchRevised(Job, frozen=True):
    """Any payout plan for an earlier revision is void, and a new one may be due."""

    match_id: int
    revision: int


async def revise(connection: Connection, match_id: int) -> None:
    """The match must be locked."""
    revision = await connection.fetchval(
        "UPDATE matches SET revision = revision + 1 WHERE id = $1 RETURNING revision", match_id
    )
    await enqueue(connection, MatchRevised(match_id, revision))


async def abandon_match(resources: Resources, actor_id: int | None, match_id: int) -> None:
    async with resources.core.transaction() as connection:
        await abandon(connection, actor_id, await lock_match(connection, match_id))
    await deadlines.spread_now(resources, match_id)


async def abandon(connection: Connection, actor_id: int | None, match: Match) -> None:
    """Refunds come only after the close and the seal, so no join can slip in behind them."""
    if match.is_abandoned:
        return
    match.require_undecided()
    await connection.execute("UPDATE matches SET is_abandoned = true WHERE id = $1", match.id)
    await deadlines.begin_closing(connection, actor_id, match)
    await revise(connection, match.id)
    await trail.record(connection, actor_id, "match.abandoned", match.id)
    await write(connection, outbox.publishing("match.abandoned", match_id=match.id))


async def record_approval(connection: Connection, match_id: int, plan_id: int) -> None:
    """The match must be locked, and still at the plan's revision."""
    query = "UPDATE matches SET approved_plan = $2 WHERE id = $1"
    await connection.execute(query, match_id, plan_id)
