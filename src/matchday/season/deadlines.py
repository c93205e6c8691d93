"""Closing gameweeks, in order and for good.

The gate refuses writers by the database's clock. Closing waits out those in flight, and only then
is the gameweek marked closed, which shows its picks and opens the next one.
"""

from matchday.engine.errors import Conflict
from matchday.infra import barrier, outbox, trail
from matchday.infra.database import Database
from matchday.infra.jobs import enqueue
from matchday.infra.statements import write
from matchday.season import points
from matchday.season.catalog import GAMEWEEK_BITS, load_catalog, lock_season, revise, scope


async def close_due(database: Database, season_id: int | None = None) -> None:
    """Close every gameweek whose deadline has passed, or one of whose fixtures has kicked off.

    This also finishes a close that was cut short.
    """
    while due := await database.fetch(
        f"""
        SELECT id, number FROM seasons CROSS JOIN LATERAL (
            SELECT number FROM gameweeks
            WHERE season_id = seasons.id AND managers IS NULL ORDER BY number LIMIT 1
        ) coming JOIN gates ON scope = id::bigint << {GAMEWEEK_BITS} | number
        WHERE id = coalesce($1::bigint, id) AND (
            deadline <= clock_timestamp() OR closed_at IS NOT NULL OR EXISTS (
                SELECT FROM fixtures WHERE season_id = seasons.id AND gameweek = number AND started
            )
        )
        """,
        season_id,
    ):
        for row in due:
            await _close(database, None, *row)


async def close_now(
    database: Database, actor_id: int | None, season_id: int, gameweek: int
) -> None:
    """Close the open gameweek ahead of its deadline."""
    catalog = await load_catalog(database, season_id)
    if catalog.gameweek(gameweek).closed:
        return
    if (coming := catalog.next_gameweek) and coming.number != gameweek:
        raise not_open(gameweek, coming.number)
    await _close(database, actor_id, season_id, gameweek)


def not_open(gameweek: int, coming: int) -> Conflict:
    return Conflict(
        "gameweek_not_open", f"Gameweek {gameweek} is not open until gameweek {coming} has closed."
    )


async def _close(database: Database, actor_id: int | None, season_id: int, gameweek: int) -> None:
    await barrier.close(database, scope(season_id, gameweek))
    async with database.transaction() as connection:
        await lock_season(connection, season_id)
        managers = await connection.fetchval(
            """
            UPDATE gameweeks
            SET deadline = least(deadline, now()),
                managers = (SELECT managers FROM manager_counts WHERE season_id = $1)
            WHERE season_id = $1 AND number = $2 AND managers IS NULL RETURNING managers
            """,
            season_id,
            gameweek,
        )
        if managers is None:
            return
        await revise(connection, season_id)
        if managers:
            await points.refresh(connection, await load_catalog(connection, season_id), gameweek)
            # Final points that came before the close found no closed gameweek to run.
            if (await points.load_version(connection, season_id, gameweek)).is_final:
                await enqueue(connection, points.SeasonChanged(season_id, gameweek - 1, "closed"))
        await trail.record(connection, actor_id, "season.closed", season_id, gameweek=gameweek)
        about = {"season_id": season_id, "gameweek": gameweek, "managers": managers}
        await write(connection, outbox.publishing("gameweek.closed", **about))
