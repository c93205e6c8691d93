"""Private leagues and their members.

A head-to-head league's schedule follows from its members, so they change only behind the gate of
its first gameweek. Lock order: that gate, the manager, then the league.
"""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from matchday.engine.errors import Conflict, Forbidden, NotFound
from matchday.engine.season.rules import Gameweek
from matchday.infra import answers, barrier
from matchday.infra.database import Connection, Reader
from matchday.infra.resources import Resources
from matchday.infra.throttle import throttle
from matchday.season.catalog import scope
from matchday.season.managers import manager_of
from matchday.season.seasons import checked_name
from matchday.season.squads import Squads, lock_managers

Kind = Literal["classic", "head_to_head"]

# A table is worked out when it is read, and these keep that quick.
MAX_MEMBERS: dict[Kind, int] = {"classic": 5_000, "head_to_head": 100}
MAX_LEAGUES_PER_MANAGER = 30
CODE_LETTERS = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ"  # None can be mistaken for another.
CODE_LENGTH = 12  # 60 bits.
JOIN_TRIES = "20/10 minutes"


class NewLeague(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=200)]
    kind: Kind = "classic"
    # By default a classic league counts the whole season, and a head-to-head one starts next.
    first_gameweek: Gameweek | None = None


class League(msgspec.Struct, frozen=True):
    id: int
    season_id: int
    name: str
    kind: Kind
    first_gameweek: int
    owner: int
    code: str  # Only members ever see a league.
    members: int


class Leagues:
    def __init__(self, resources: Resources, squads: Squads) -> None:
        self._database = resources.season
        self._valkey = resources.valkey
        self._squads = squads

    async def create(self, user_id: int, key: str | None, season_id: int, new: NewLeague) -> bytes:
        """Answer with the JSON of the `League`, of which the user is owner and first member."""
        ask = answers.ask(user_id, key, "league", season_id, new)
        catalog = await self._squads.current(season_id)
        manager = await manager_of(self._database, season_id, user_id)
        coming = week.number if (week := catalog.next_gameweek) else max(catalog.gameweeks)
        default = coming if new.kind == "head_to_head" else min(catalog.gameweeks)
        first = catalog.gameweek(new.first_gameweek or default).number

        async def found_league() -> League:
            draft = League(0, season_id, checked_name(new.name), new.kind, first, manager.id, "", 0)
            await _check_room(connection, draft, manager.id)
            league_id = await connection.fetchval(
                """
                INSERT INTO leagues (season_id, owner, first_gameweek, kind, name, code)
                VALUES ($1, $2, $3, $4, $5, $6) RETURNING id
                """,
                *(season_id, manager.id, first, new.kind, draft.name, _new_code()),
            )
            await connection.execute(_ADMIT, league_id, season_id, manager.id)
            return await _load(connection, league_id)

        async with barrier.shared(self._database, scope(season_id, first)) as connection:
            await lock_managers(connection, season_id, [user_id])
            answer = await answers.answer_once(connection, ask, found_league)
        return answers.given(answer)

    async def join(self, user_id: int, season_id: int, code: str) -> League:
        """Joining twice is the same as once."""
        await throttle(self._valkey, JOIN_TRIES, "join league", user_id)
        manager = await manager_of(self._database, season_id, user_id)
        league_id = await self._database.fetchval(
            "SELECT id FROM leagues WHERE code = $1 AND season_id = $2",
            "".join(code.replace("-", "").split()).upper(),
            season_id,
        )
        if league_id is None:
            raise NotFound("no_such_code", "No league of this season has that invite code.")
        async with self._changing(league_id, user_id) as (connection, league):
            if manager.id not in await members_of(connection, league_id):
                await _check_room(connection, league, manager.id)
                await connection.execute(_ADMIT, league_id, season_id, manager.id)
            return await _load(connection, league_id)

    async def remove(self, user_id: int, league_id: int, manager: int) -> None:
        """Leave, or as the owner put someone out. The longest-playing member succeeds an owner."""
        _, own = await membership(self._database, user_id, league_id)
        async with self._changing(league_id, user_id) as (connection, league):
            if own not in (manager, league.owner):
                raise _owner_only()
            await _check_seats_open(connection, league)
            query = "DELETE FROM league_members WHERE league_id = $1 AND manager = $2"
            await connection.execute(query, league_id, manager)
            if own != manager:  # Or he could come straight back.
                await connection.execute(_NEW_CODE, league_id, own, _new_code())
            if not (left := await members_of(connection, league_id)):
                await connection.execute("DELETE FROM leagues WHERE id = $1", league_id)
            elif league.owner not in left:
                query = "UPDATE leagues SET owner = $2 WHERE id = $1"
                await connection.execute(query, league_id, left[0])

    async def change_code(self, user_id: int, league_id: int) -> League:
        """Make the old invite code useless."""
        _, own = await membership(self._database, user_id, league_id)
        if not await self._database.fetchval(_NEW_CODE, league_id, own, _new_code()):
            raise _owner_only()
        return await _load(self._database, league_id)

    async def of_user(self, user_id: int, season_id: int) -> list[League]:
        manager = await manager_of(self._database, season_id, user_id)
        rows = await self._database.fetch(
            f"""
            {_LEAGUES} WHERE id = ANY (ARRAY (
                SELECT league_id FROM league_members WHERE season_id = $1 AND manager = $2
            )) ORDER BY id
            """,
            season_id,
            manager.id,
        )
        return [League(*row) for row in rows]

    @asynccontextmanager
    async def _changing(
        self, league_id: int, user_id: int
    ) -> AsyncIterator[tuple[Connection, League]]:
        league = await _load(self._database, league_id)
        gate = scope(league.season_id, league.first_gameweek)
        async with barrier.shared(self._database, gate) as connection:
            await lock_managers(connection, league.season_id, [user_id])
            await connection.execute("SELECT FROM leagues WHERE id = $1 FOR UPDATE", league_id)
            yield connection, await _load(connection, league_id)


async def membership(reader: Reader, user_id: int, league_id: int) -> tuple[League, int]:
    """The league and the user's manager. To anyone but a member, it does not exist."""
    manager = await reader.fetchval(
        """
        SELECT manager FROM managers JOIN league_members member
            ON (member.season_id, manager) = (managers.season_id, id)
        WHERE user_id = $1 AND league_id = $2
        """,
        user_id,
        league_id,
    )
    if manager is None:
        raise _missing(league_id)
    return await _load(reader, league_id), manager


async def members_of(reader: Reader, league_id: int) -> list[int]:
    """By manager id, which is also the order of the seats in a head-to-head league."""
    query = "SELECT ARRAY (SELECT manager FROM league_members WHERE league_id = $1 ORDER BY 1)"
    members: list[int] = await reader.fetchval(query, league_id)
    return members


async def _check_room(connection: Connection, league: League, manager: int) -> None:
    await _check_seats_open(connection, league)
    if league.members >= (most := MAX_MEMBERS[league.kind]):
        raise Conflict("league_full", f"This league has its {most:,} members.")
    query = "SELECT count(*) FROM league_members WHERE season_id = $1 AND manager = $2"
    if await connection.fetchval(query, league.season_id, manager) >= MAX_LEAGUES_PER_MANAGER:
        raise Conflict("too_many_leagues", f"You can be in {MAX_LEAGUES_PER_MANAGER} leagues.")


async def _check_seats_open(connection: Connection, league: League) -> None:
    gate = scope(league.season_id, league.first_gameweek)
    if league.kind == "head_to_head" and not (await barrier.read_gate(connection, gate)).is_open:
        raise Conflict(
            "league_started",
            f"A head-to-head league's members are fixed at its first deadline, which was "
            f"gameweek {league.first_gameweek}'s.",
        )


async def _load(reader: Reader, league_id: int) -> League:
    if (row := await reader.fetchrow(f"{_LEAGUES} WHERE id = $1", league_id)) is None:
        raise _missing(league_id)
    return League(*row)


def _new_code() -> str:
    return "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))


def _missing(league_id: int) -> NotFound:
    return NotFound("no_such_league", f"You are not in a league {league_id}.")


def _owner_only() -> Forbidden:
    return Forbidden("not_owner", "Only the league's owner can do this.")


_NEW_CODE = "UPDATE leagues SET code = $3 WHERE id = $1 AND owner = $2 RETURNING true"
_ADMIT = "INSERT INTO league_members VALUES ($1, $2, $3)"
_LEAGUES = """
    SELECT id, season_id, name, kind, first_gameweek, owner, code,
        (SELECT count(*) FROM league_members WHERE league_id = id)
    FROM leagues
"""
