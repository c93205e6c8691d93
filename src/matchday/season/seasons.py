"""Creating a season, and setting its reward tables."""

from typing import Annotated

import msgspec
from msgspec import Meta

from matchday.engine.errors import Conflict, Invalid, NotFound
from matchday.engine.prizes import Tier, check_table, pool_of
from matchday.engine.rules import RuleSet
from matchday.infra import trail
from matchday.infra.database import Database, Reader
from matchday.infra.resources import Resources
from matchday.infra.settings.money import COINS
from matchday.season.catalog import PriceChange, load_catalog, lock_season, revise
from matchday.wallet.balances import check_currency

MAX_PAID_PLACES = 1_000_000
MAX_NAME_LENGTH = 60


class NewSeason(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    key: Annotated[str, Meta(description="Your own name for it, such as 2026-27.")]
    name: str
    currency: str = COINS  # Of its rewards.


class Summary(msgspec.Struct, frozen=True):
    id: int
    key: str
    name: str
    managers: int


def checked_name(name: str) -> str:
    """A season's, a squad's or a league's."""
    if not (0 < len(name := name.strip()) <= MAX_NAME_LENGTH and name.isprintable()):
        raise Invalid("bad_name", f"A name is 1 to {MAX_NAME_LENGTH} printable characters.")
    return name


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


async def create_season(
    resources: Resources, actor_id: int | None, new: NewSeason, rule_set: RuleSet
) -> int:
    """Sending a key again renames its season. The rules and the currency are fixed for good."""
    if rule_set.season is None:
        raise Invalid("no_season_rules", f"The rule set {rule_set.name} has no [season] table.")
    check_currency(resources, new.currency)
    async with resources.season.transaction() as connection:
        season_id: int = await connection.fetchval(
            """
            INSERT INTO seasons (key, name, currency, rule_set) VALUES ($1, $2, $3, $4)
            ON CONFLICT (key) DO UPDATE SET name = $2, revision = seasons.revision + 1 RETURNING id
            """,
            checked_name(new.key),
            checked_name(new.name),
            new.currency,
            as_json(rule_set),
        )
        stored = await load_catalog(connection, season_id)
        if (stored.rule_set, stored.currency) != (rule_set, new.currency):
            raise Conflict("season_fixed", f"The rules and currency of {new.key} cannot change.")
        query = "INSERT INTO manager_counts VALUES ($1) ON CONFLICT DO NOTHING"
        await connection.execute(query, season_id)
        await trail.record(connection, actor_id, "season.saved", season_id, rules=rule_set.name)
    return season_id


async def list_seasons(reader: Reader) -> list[Summary]:
    """The newest first."""
    rows = await reader.fetch(
        """
        SELECT id, key, name, managers FROM seasons JOIN manager_counts ON season_id = id
        ORDER BY id DESC
        """
    )
    return [Summary(*row) for row in rows]


async def find_season(reader: Reader, key: str) -> int:
    season_id: int | None = await reader.fetchval("SELECT id FROM seasons WHERE key = $1", key)
    if season_id is None:
        raise NotFound("no_such_season", f"There is no season with the key {key!r}.")
    return season_id


async def price_history(reader: Reader, season_id: int, player: int) -> list[PriceChange]:
    """Oldest first. A change that has yet to take effect is not given away."""
    rows = await reader.fetch(
        """
        SELECT player, effective_at, price FROM prices
        WHERE season_id = $1 AND player = $2 AND effective_at <= now() ORDER BY effective_at
        """,
        season_id,
        player,
    )
    if not rows:
        raise NotFound("unknown_player", f"There is no player {player} in this season.")
    return [PriceChange(*row) for row in rows]


async def set_gameweek_prizes(
    database: Database,
    actor_id: int | None,
    season_id: int,
    tiers: list[Tier],
    gameweek: int | None = None,
) -> None:
    """For one gameweek, or for all that have not closed. A closed one keeps what it offered."""
    check_table(tiers, pool_of(tiers), MAX_PAID_PLACES)
    async with database.transaction() as connection:
        await lock_season(connection, season_id)
        if gameweek is None:
            query = "UPDATE seasons SET gameweek_prizes = $2 WHERE id = $1"
            await connection.execute(query, season_id, as_json(tiers))
        elif (await load_catalog(connection, season_id)).gameweek(gameweek).closed:
            raise Conflict("gameweek_closed", f"Gameweek {gameweek}'s prizes are fixed.")
        await connection.execute(
            """
            UPDATE gameweeks SET prizes = $2
            WHERE season_id = $1 AND managers IS NULL AND number = coalesce($3, number)
            """,
            season_id,
            as_json(tiers),
            gameweek,
        )
        await revise(connection, season_id)
        await trail.record(
            connection, actor_id, "season.gameweek_prizes", season_id, week=gameweek, tiers=tiers
        )


async def set_season_prizes(
    database: Database, actor_id: int | None, season_id: int, tiers: list[Tier]
) -> None:
    """For the overall table after the last gameweek, and fixed at that gameweek's deadline."""
    check_table(tiers, pool_of(tiers), MAX_PAID_PLACES)
    async with database.transaction() as connection:
        await lock_season(connection, season_id)
        catalog = await load_catalog(connection, season_id)
        if catalog.gameweeks and catalog.next_gameweek is None:
            raise Conflict("season_over", "The last deadline has passed, so the prizes are fixed.")
        query = "UPDATE seasons SET season_prizes = $2, revision = revision + 1 WHERE id = $1"
        await connection.execute(query, season_id, as_json(tiers))
        await trail.record(connection, actor_id, "season.prizes", season_id, tiers=tiers)
