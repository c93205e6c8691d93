"""Managers' actions, a batch to a transaction, behind the gameweek's gate.

Lock order: the gate, the season's count of managers, then managers by user id.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from matchday.engine.errors import Conflict, MatchdayError
from matchday.engine.season.records import pack, unpack
from matchday.engine.season.rules import Chip
from matchday.engine.season.transfers import Week, open_week
from matchday.infra import answers, barrier, outbox
from matchday.infra.answers import Answer, Ask
from matchday.infra.batching import Batcher
from matchday.infra.database import Connection
from matchday.infra.resources import Resources
from matchday.infra.statements import Statement, read, write
from matchday.season import actions, deadlines
from matchday.season.actions import Action, Enter, MakeTransfers, Squad
from matchday.season.catalog import Catalog, Catalogs, scope
from matchday.season.managers import not_entered, stored_weeks
from matchday.season.seasons import as_json, checked_name
from matchday.wallet.restrictions import Restrictions, reading


class _Request(NamedTuple):
    ask: Ask
    action: Action


class Squads:
    def __init__(self, resources: Resources, catalogs: Catalogs) -> None:
        self._resources = resources
        self._database = resources.season
        self._catalogs = catalogs
        self._actions: Batcher[tuple[int, int], _Request, bytes] = Batcher(self._act_together)
        self._reads: Batcher[int, int, Squad] = Batcher(self._read_together)

    async def act(self, user_id: int, key: str | None, season_id: int, action: Action) -> bytes:
        """Enter, transfer, pick or play a chip, and answer with the JSON of the `Squad`."""
        ask = answers.ask(user_id, key, type(action).__name__, season_id, action)
        lane = season_id, action.gameweek
        return await self._actions.submit(lane, user_id, _Request(ask, action))

    async def squad(self, user_id: int, season_id: int) -> Squad:
        """A user's own squad for the open gameweek, or as it ended the season."""
        return await self._reads.submit(season_id, user_id, user_id)

    async def current(self, season_id: int) -> Catalog:
        """The catalog, with any gameweek that is due closed, so that nobody waits for a worker."""
        await deadlines.close_due(self._database, season_id)
        return await self._catalogs.get(self._database, season_id)

    async def _read_together(self, season_id: int, users: list[int]) -> list[Squad | MatchdayError]:
        catalog = await self.current(season_id)
        number = week.number if (week := catalog.next_gameweek) else max([0, *catalog.gameweeks])
        rows = await self._database.fetch(
            "SELECT user_id, id FROM managers WHERE user_id = ANY ($2) AND season_id = $1",
            season_id,
            users,
        )
        stored = await stored_weeks(self._database, season_id, [row[1] for row in rows], number)
        squads = {}
        for user_id, manager in rows:
            if history := [unpack(*each) for each in stored[manager]]:
                standing = open_week(catalog.rules, history, number)
                squads[user_id] = actions.show_squad(catalog, manager, history, standing)
        return [squads.get(user_id) or not_entered() for user_id in users]

    async def _restrictions(self, user_ids: list[int], currency: str) -> Restrictions:
        """A time-out stops season play too, and cash rewards are only for those eligible."""
        found: list[tuple[Any, ...]] = []
        for shard, users in self._resources.by_shard(user_ids).items():
            async with shard.connection() as connection:
                found += (await read(connection, reading(users, [currency])))[0] or []
        return Restrictions(self._resources.settings, found)

    async def _act_together(self, lane: tuple[int, int], requests: list[_Request]) -> list[Answer]:
        season_id, gameweek = lane
        catalog = await self.current(season_id)
        catalog.gameweek(gameweek)
        asks = [request.ask for request in requests]
        restricted = await self._restrictions([ask.user_id for ask in asks], catalog.currency)
        async with barrier.shared(self._database, scope(*lane)) as connection:
            count = 0
            if any(isinstance(request.action, Enter) for request in requests):
                count = await connection.fetchval(_LOCK_COUNT, season_id)
            managers = await lock_managers(connection, season_id, [ask.user_id for ask in asks])
            stored = await stored_weeks(connection, season_id, managers.values(), gameweek)
            catalog = await self._catalogs.get(connection, season_id)
            gate, found = await read(connection, barrier.gate(scope(*lane)), answers.stored(asks))
            shut = _find_shut(catalog, gameweek, barrier.as_gate(gate))

            given = answers.replays(asks, found)
            fresh = [index for index in range(len(asks)) if index not in given]
            batch = _Batch(catalog, gameweek, count)
            for index in fresh:
                user_id, action = asks[index].user_id, requests[index].action
                manager = managers.get(user_id, 0)
                try:
                    restricted.admit(user_id, catalog.currency)
                    given[index] = shut or batch.decide(user_id, manager, stored[manager], action)
                except MatchdayError as refusal:
                    given[index] = refusal
            storing = answers.storing([asks[at] for at in fresh], [given[at] for at in fresh])
            await write(connection, storing, *batch.statements())
        return [given[index] for index in range(len(asks))]


@dataclass
class _Batch:
    """What the accepted requests of one transaction will write."""

    catalog: Catalog
    gameweek: int
    count: int  # Of the season's managers, if any request is to enter.
    entrants: list[tuple[int, int, str]] = field(default_factory=list)
    weeks: list[tuple[int, bool, bytes, bytes]] = field(default_factory=list)
    moves: list[tuple[int, int, str]] = field(default_factory=list)

    def decide(
        self, user_id: int, manager: int, stored: list[tuple[bytes, bytes]], action: Action
    ) -> bytes:
        history = [unpack(*week) for week in stored]
        week: Week
        if isinstance(action, Enter):
            if manager:
                raise Conflict("already_entered", "You already have a squad in this season.")
            name, week = checked_name(action.name), actions.first_week(self.catalog, action)
            manager = self.count = self.count + 1
            self.entrants.append((user_id, manager, name))
        elif manager:
            week = actions.changed_week(self.catalog, history, action)
        else:
            raise not_entered()
        if isinstance(action, MakeTransfers):
            self.moves.append((manager, week.version, as_json(action.moves)))
        self.weeks.append((manager, week.chip is Chip.free_hit, *pack(week)))
        return msgspec.json.encode(actions.show_squad(self.catalog, manager, history, week))

    def statements(self) -> list[Statement]:
        season_id = self.catalog.id
        made = [
            Statement(sql, (season_id, self.gameweek, *zip(*rows, strict=True)))
            for sql, rows in ((_ENTER, self.entrants), (_SAVE, self.weeks), (_LOG, self.moves))
            if rows
        ]
        if self.entrants:
            users, managers, _ = zip(*self.entrants, strict=True)
            about = {"season_id": season_id, "gameweek": self.gameweek}
            made += [outbox.publishing("manager.entered", user_id=users, manager=managers, **about)]
        return made


def _find_shut(catalog: Catalog, gameweek: int, gate: barrier.Gate) -> Conflict | None:
    if not gate.is_open:
        return Conflict("gameweek_closed", f"Gameweek {gameweek}'s deadline has passed.")
    if (coming := catalog.next_gameweek) and coming.number != gameweek:
        return deadlines.not_open(gameweek, coming.number)
    return None


async def lock_managers(
    connection: Connection, season_id: int, user_ids: list[int]
) -> dict[int, int]:
    """Lock these users' rows of every season, as their idempotency keys span them all."""
    rows = await connection.fetch(
        """
        SELECT user_id, season_id, id FROM managers WHERE user_id = ANY ($1)
        ORDER BY user_id, season_id FOR NO KEY UPDATE
        """,
        user_ids,
    )
    return {user_id: manager for user_id, season, manager in rows if season == season_id}


_LOCK_COUNT = "SELECT managers FROM manager_counts WHERE season_id = $1 FOR NO KEY UPDATE"
_ENTER = """
    INSERT INTO managers (season_id, first_gameweek, user_id, id, name)
    SELECT $1, $2, * FROM unnest($3::bigint[], $4::int[], $5::text[]);
    UPDATE manager_counts SET managers = managers + cardinality($4) WHERE season_id = $1
"""
_SAVE = """
    INSERT INTO weeks (season_id, gameweek, manager, free_hit, record, purse)
    SELECT $1, $2, * FROM unnest($3::int[], $4::boolean[], $5::bytea[], $6::bytea[])
    ON CONFLICT (season_id, gameweek, manager) DO UPDATE SET saved_at = excluded.saved_at,
        free_hit = excluded.free_hit, record = excluded.record, purse = excluded.purse
"""
_LOG = """
    INSERT INTO transfers (season_id, gameweek, manager, version, moves)
    SELECT $1, $2, * FROM unnest($3::int[], $4::int[], $5::json[])
"""
