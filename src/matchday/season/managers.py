"""Managers, and the weeks that they have stored."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

import msgspec

from matchday.engine.errors import NotFound
from matchday.engine.season.records import unpack
from matchday.engine.season.transfers import Move, Week
from matchday.infra.database import Reader
from matchday.season.catalog import Catalog


class Manager(msgspec.Struct, frozen=True):
    id: int  # Counted from 1 in each season, in order of entry.
    name: str
    first_gameweek: int


class Transfers(msgspec.Struct, frozen=True):
    gameweek: int
    made_at: datetime
    moves: list[Move]


def not_entered() -> NotFound:
    return NotFound("not_entered", "You have no squad in this season yet.")


async def manager_of(reader: Reader, season_id: int, user_id: int) -> Manager:
    query = "SELECT id, name, first_gameweek FROM managers WHERE user_id = $2 AND season_id = $1"
    if (row := await reader.fetchrow(query, season_id, user_id)) is None:
        raise not_entered()
    return Manager(*row)


async def get_manager(reader: Reader, season_id: int, manager: int) -> Manager:
    query = "SELECT id, name, first_gameweek FROM managers WHERE season_id = $1 AND id = $2"
    if (row := await reader.fetchrow(query, season_id, manager)) is None:
        raise NotFound("no_such_manager", f"This season has no manager {manager}.")
    return Manager(*row)


async def manager_names(reader: Reader, season_id: int, managers: list[int]) -> dict[int, str]:
    query = "SELECT id, name FROM managers WHERE season_id = $1 AND id = ANY ($2)"
    return {row[0]: row[1] for row in await reader.fetch(query, season_id, managers)}


async def stored_weeks(
    reader: Reader, season_id: int, managers: Collection[int], last_gameweek: int
) -> dict[int, list[tuple[bytes, bytes]]]:
    """Each manager's records and purses, oldest first."""
    rows = await reader.fetch(
        """
        SELECT found.* FROM generate_series(1, $3) number, LATERAL (
            SELECT manager, record, purse FROM weeks
            WHERE season_id = $1 AND gameweek = number AND manager = ANY ($2) OFFSET 0
        ) found ORDER BY number
        """,
        season_id,
        list(managers),
        last_gameweek,
    )
    stored = defaultdict(list)
    for manager, record, purse in rows:
        stored[manager].append((record, purse))
    return stored


async def history_of(reader: Reader, season_id: int, manager: int, last: int) -> list[Week]:
    stored = await stored_weeks(reader, season_id, [manager], last)
    return [unpack(*week) for week in stored[manager]]


async def transfers_of(
    reader: Reader, catalog: Catalog, manager: int, *, is_own: bool
) -> list[Transfers]:
    """The latest first. A rival's are shown only for gameweeks that have closed."""
    rows = await reader.fetch(
        """
        SELECT gameweek, made_at, moves FROM transfers
        WHERE season_id = $1 AND manager = $2 AND gameweek = ANY ($3) ORDER BY version DESC
        """,
        catalog.id,
        manager,
        [week.number for week in catalog.gameweeks.values() if is_own or week.closed],
    )
    return [Transfers(row[0], row[1], msgspec.json.decode(row[2], type=list[Move])) for row in rows]
