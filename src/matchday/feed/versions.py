"""Points versions: numbered, immutable sets of player points."""

import msgspec

from matchday.engine.errors import NotFound
from matchday.engine.scoring import PlayerPoints, StatLine
from matchday.infra import outbox
from matchday.infra.database import Connection, Reader
from matchday.infra.statements import write


class Scorecard(msgspec.Struct, frozen=True):
    """Everything that follows from the feed and bears on money. Any change is a new version."""

    points: dict[str, PlayerPoints] = {}  # By player id. A player left out has none.
    is_over: bool = False
    no_result: bool = False
    unknown_players: list[str] = []
    disputes: list[str] = []  # The positions at which one is open.


class PointsVersion(msgspec.Struct, frozen=True):
    number: int  # Version 0 is the one before any event.
    scorecard: Scorecard
    is_final: bool


def totals(scorecard: Scorecard) -> dict[str, int]:
    return {player_id: points.total for player_id, points in scorecard.points.items()}


async def latest_number(core: Reader, match_id: int) -> int:
    query = "SELECT max(version) FROM points_versions WHERE match_id = $1"
    return await core.fetchval(query, match_id) or 0


async def latest(core: Reader, match_id: int) -> PointsVersion:
    return await load(core, match_id, await latest_number(core, match_id))


async def load(core: Reader, match_id: int, number: int) -> PointsVersion:
    if number == 0:
        return PointsVersion(0, Scorecard(), is_final=False)
    row = await core.fetchrow(
        """
        SELECT scorecard,
            EXISTS (SELECT FROM final_versions WHERE match_id = $1 AND version = $2)
            AND NOT EXISTS (SELECT FROM points_versions WHERE match_id = $1 AND version > $2)
        FROM points_versions WHERE match_id = $1 AND version = $2
        """,
        match_id,
        number,
    )
    if row is None:
        raise NotFound("no_such_version", f"Match {match_id} has no points version {number}.")
    return PointsVersion(number, msgspec.json.decode(row[0], type=Scorecard), row[1])


async def stat_lines_of(core: Reader, match_id: int, number: int) -> list[StatLine]:
    query = "SELECT stat_lines FROM points_versions WHERE match_id = $1 AND version = $2"
    stored = await core.fetchval(query, match_id, number)
    return msgspec.json.decode(stored or "[]", type=list[StatLine])


async def append(
    connection: Connection,
    match_id: int,
    previous: PointsVersion,
    scorecard: Scorecard,
    lines: list[StatLine],
) -> PointsVersion:
    """The match must be locked."""
    version = PointsVersion(previous.number + 1, scorecard, is_final=False)
    await connection.execute(
        """
        INSERT INTO points_versions (match_id, version, scorecard, stat_lines)
        VALUES ($1, $2, $3, $4)
        """,
        match_id,
        version.number,
        msgspec.json.encode(scorecard).decode(),
        msgspec.json.encode(lines).decode(),
    )
    deltas = changes(previous.scorecard, scorecard)
    await write(
        connection,
        outbox.publishing(
            "points.changed", match_id=match_id, version=version.number, deltas=deltas
        ),
    )
    return version


def changes(before: Scorecard, after: Scorecard) -> dict[str, int]:
    old, new = totals(before), totals(after)
    deltas = {player: new.get(player, 0) - old.get(player, 0) for player in sorted(old | new)}
    return {player: delta for player, delta in deltas.items() if delta}


async def age_seconds(core: Reader, match_id: int, number: int) -> float:
    query = """
        SELECT date_part('epoch', now() - created_at) FROM points_versions
        WHERE match_id = $1 AND version = $2
    """
    age: float = await core.fetchval(query, match_id, number)
    return age
