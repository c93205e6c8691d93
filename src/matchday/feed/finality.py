"""When points may move money: after a scorer's sign-off, or a correction window with no change."""

from matchday.engine.errors import Conflict
from matchday.feed import versions
from matchday.feed.versions import PointsVersion
from matchday.infra import trail
from matchday.infra.database import Connection
from matchday.infra.jobs import Job
from matchday.infra.resources import Resources
from matchday.matches import fate
from matchday.matches.match import Match, announce_change, lock_match


class WindowPassed(Job, frozen=True):
    match_id: int
    version: int


async def sign_off(resources: Resources, actor_id: int | None, match_id: int, number: int) -> None:
    """The scorer names the version that they looked at, in case a newer one has arrived."""
    async with resources.core.transaction() as connection:
        match = await lock_match(connection, match_id)
        version = await versions.latest(connection, match_id)
        if obstacle := _obstacle(version, number):
            raise obstacle
        if not version.is_final:
            match.require_undecided()
            await _make_final(connection, actor_id, match, version)
    await announce_change(resources, match_id)


async def end_window(resources: Resources, passed: WindowPassed) -> None:
    async with resources.core.transaction() as connection:
        match = await lock_match(connection, passed.match_id)
        version = await versions.latest(connection, match.id)
        if not (version.is_final or match.is_abandoned or _obstacle(version, passed.version)):
            await _make_final(connection, None, match, version)
    await announce_change(resources, match.id)


def _obstacle(version: PointsVersion, number: int) -> Conflict | None:
    if version.number != number:
        return Conflict("version_stale", f"The latest points version is {version.number}.")
    if not version.scorecard.is_over:
        return Conflict("match_not_over", "The feed has no result for this match yet.")
    if unknown := version.scorecard.unknown_players:
        return Conflict("unknown_players", f"The feed names unknown players: {', '.join(unknown)}.")
    return None


async def _make_final(
    connection: Connection, actor_id: int | None, match: Match, version: PointsVersion
) -> None:
    await connection.execute(
        "INSERT INTO final_versions (match_id, version, signed_off_by) VALUES ($1, $2, $3)",
        match.id,
        version.number,
        actor_id,
    )
    await trail.record(connection, actor_id, "match.points_final", match.id, version=version.number)
    if version.scorecard.no_result:
        await fate.abandon(connection, actor_id, match)
    else:
        await fate.revise(connection, match.id)
