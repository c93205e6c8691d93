"""Everything about a season but its managers, held in memory and checked against a revision."""

from datetime import datetime
from functools import cached_property

import msgspec

from matchday.engine.errors import NotFound
from matchday.engine.prizes import Tier
from matchday.engine.rules import RuleSet
from matchday.engine.season.leagues import Period
from matchday.engine.season.rules import SeasonRules
from matchday.engine.season.squads import Listing, Market
from matchday.infra.database import Connection, Reader
from matchday.sports.fpl import Club, Fixture, Player

GAMEWEEK_BITS = 8


class Gameweek(msgspec.Struct, frozen=True):
    number: int
    deadline: datetime
    closed: bool
    managers: int  # Who take part. Zero until it has closed.
    checked: bool
    prizes: list[Tier]


class PriceChange(msgspec.Struct, frozen=True):
    player: int
    effective_at: datetime
    price: int


class Catalog(msgspec.Struct, frozen=True, dict=True):
    id: int
    key: str
    name: str
    currency: str
    revision: int
    picks_epoch: int
    rule_set: RuleSet
    months: list[Period]
    assistant_managers: list[int]
    season_prizes: list[Tier]
    clubs: dict[int, Club]
    players: dict[int, Player]  # At their prices when this was read.
    coming_prices: list[PriceChange]  # Earliest first.
    gameweeks: dict[int, Gameweek]  # In order.
    fixtures: dict[int, Fixture]

    @property
    def rules(self) -> SeasonRules:
        assert self.rule_set.season is not None
        return self.rule_set.season

    @cached_property
    def roles(self) -> dict[int, str]:
        return {player.id: player.role for player in self.players.values()}

    @cached_property
    def market(self) -> Market:
        return {
            each.id: Listing(each.role, self.clubs[each.club].name, each.price, each.available)
            for each in self.players.values()
        }

    @property
    def next_gameweek(self) -> Gameweek | None:
        """The first that has not closed, which is the only one that takes changes."""
        return next((week for week in self.gameweeks.values() if not week.closed), None)

    def gameweek(self, number: int) -> Gameweek:
        if number not in self.gameweeks:
            raise NotFound("no_such_gameweek", f"{self.name} has no gameweek {number}.")
        return self.gameweeks[number]

    def month_of(self, gameweek: int) -> Period | None:
        return next((each for each in self.months if each.first <= gameweek <= each.last), None)


class Catalogs:
    """Costs a query of one row, and a reload after a change or when a price takes effect."""

    def __init__(self) -> None:
        self._kept: dict[int, Catalog] = {}

    async def get(self, reader: Reader, season_id: int) -> Catalog:
        query = "SELECT revision, clock_timestamp() FROM seasons WHERE id = $1::bigint"
        if (row := await reader.fetchrow(query, season_id)) is None:
            raise _missing(season_id)
        kept = self._kept.get(season_id)
        if (
            kept is None
            or kept.revision < row[0]
            or (kept.coming_prices and kept.coming_prices[0].effective_at <= row[1])
        ):
            kept = self._kept[season_id] = await load_catalog(reader, season_id)
        return kept


def scope(season_id: int, gameweek: int) -> int:
    """One number for a gameweek: its gate, its runs' subject and its prize."""
    return season_id << GAMEWEEK_BITS | gameweek


def from_scope(number: int) -> tuple[int, int]:
    return divmod(number, 1 << GAMEWEEK_BITS)


async def load_catalog(reader: Reader, season_id: int) -> Catalog:
    if (found := await reader.fetchval(_LOAD, season_id)) is None:
        raise _missing(season_id)
    return msgspec.json.decode(found, type=Catalog)


async def lock_season(connection: Connection, season_id: int) -> None:
    """Orders imports, closings and the starts of runs. Managers' requests never wait for it."""
    query = "SELECT true FROM seasons WHERE id = $1::bigint FOR NO KEY UPDATE"
    if not await connection.fetchval(query, season_id):
        raise _missing(season_id)


async def revise(connection: Connection, season_id: int) -> None:
    await connection.execute("UPDATE seasons SET revision = revision + 1 WHERE id = $1", season_id)


def _missing(season_id: int) -> NotFound:
    return NotFound("no_such_season", f"There is no season {season_id}.")


_LOAD = """
    SELECT to_json(whole) FROM (
        SELECT id, key, name, currency, revision, picks_epoch, rule_set, months,
            assistant_managers, season_prizes,
            (SELECT coalesce(json_object_agg(id, clubs ORDER BY id), '{}') FROM clubs
                WHERE season_id = $1) AS clubs,
            (SELECT coalesce(json_object_agg(id, priced ORDER BY id), '{}') FROM (
                SELECT *, (
                    SELECT price FROM prices WHERE season_id = $1 AND player = players.id
                        AND effective_at <= statement_timestamp()
                    ORDER BY effective_at DESC LIMIT 1
                ) FROM players WHERE season_id = $1
            ) priced) AS players,
            (SELECT coalesce(json_agg(prices ORDER BY effective_at), '[]') FROM prices
                WHERE season_id = $1 AND effective_at > statement_timestamp()) AS coming_prices,
            (SELECT coalesce(json_object_agg(number, week ORDER BY number), '{}') FROM (
                SELECT number, deadline, managers IS NOT NULL AS closed,
                    coalesce(managers, 0) AS managers, checked, prizes
                FROM gameweeks WHERE season_id = $1
            ) week) AS gameweeks,
            (SELECT coalesce(json_object_agg(id, fixture ORDER BY id), '{}') FROM fixtures
                WHERE season_id = $1) AS fixtures
        FROM seasons WHERE id = $1::integer
    ) whole
"""
