"""Seasons as managers see them: the calendar, their squads, and the overall tables."""

from datetime import datetime
from typing import Annotated

import msgspec
from litestar import get, post, put
from litestar.params import FromQuery, JSONBody, QueryParameter

from matchday.api.access import PUBLIC, SIGNED_IN, caller, engine
from matchday.api.parameters import IdCursor, IdempotencyKey, Limit, Request, stored
from matchday.app.calls import SmallId as SmallId
from matchday.engine.prizes import Tier
from matchday.engine.season.leagues import Period
from matchday.engine.season.rules import SeasonRules
from matchday.season import managers, rewards, seasons
from matchday.season.actions import Action, Enter, MakeTransfers, SetChip, SetPicks, Squad
from matchday.season.catalog import Catalog, Gameweek, PriceChange
from matchday.season.managers import Transfers
from matchday.season.rewards import Reward
from matchday.season.standings import Breakdown, Career, GameweekPoints, Table
from matchday.sports.fpl import Club, Player

SEASON = "/seasons/{season_id:int}"


class SeasonDetail(msgspec.Struct, frozen=True):
    id: int
    key: str
    name: str
    currency: str
    rule_set: str
    rules: SeasonRules
    open_gameweek: int | None
    gameweeks: list[Gameweek]
    months: list[Period]
    season_prizes: list[Tier]
    clubs: list[Club]


class FixtureListing(msgspec.Struct, frozen=True):
    id: int
    gameweek: int | None
    home: int
    away: int
    kickoff: datetime | None
    started: bool
    finished: bool
    home_goals: int | None
    away_goals: int | None


def detail(catalog: Catalog) -> SeasonDetail:
    return SeasonDetail(
        id=catalog.id,
        key=catalog.key,
        name=catalog.name,
        currency=catalog.currency,
        rule_set=catalog.rule_set.name,
        rules=catalog.rules,
        open_gameweek=week.number if (week := catalog.next_gameweek) else None,
        gameweeks=list(catalog.gameweeks.values()),
        months=catalog.months,
        season_prizes=catalog.season_prizes,
        clubs=list(catalog.clubs.values()),
    )


@get("/seasons", opt=PUBLIC)
async def get_seasons(request: Request) -> list[seasons.Summary]:
    return await seasons.list_seasons(engine(request).season.reader)


@get(SEASON, opt=PUBLIC)
async def get_season(request: Request, season_id: SmallId) -> SeasonDetail:
    return detail(await engine(request).season.catalog(season_id))


@get(f"{SEASON}/players", opt=PUBLIC)
async def get_season_players(request: Request, season_id: SmallId) -> list[Player]:
    """Prices are in tenths."""
    return list((await engine(request).season.catalog(season_id)).players.values())


@get(SEASON + "/players/{player:int}/prices", opt=PUBLIC)
async def get_prices(request: Request, season_id: SmallId, player: SmallId) -> list[PriceChange]:
    return await seasons.price_history(engine(request).season.reader, season_id, player)


@get(f"{SEASON}/fixtures", opt=PUBLIC)
async def get_fixtures(
    request: Request, season_id: SmallId, gameweek: FromQuery[int | None] = None
) -> list[FixtureListing]:
    fixtures = (await engine(request).season.catalog(season_id)).fixtures.values()
    wanted = [fixture for fixture in fixtures if gameweek in (None, fixture.gameweek)]
    return msgspec.convert(wanted, list[FixtureListing], from_attributes=True)


@get(SEASON + "/gameweeks/{gameweek:int}/points", opt=PUBLIC)
async def get_gameweek_points(
    request: Request, season_id: SmallId, gameweek: SmallId
) -> GameweekPoints:
    return await engine(request).season.standings.player_points(season_id, gameweek)


@get(f"{SEASON}/table", opt=PUBLIC)
async def get_season_table(
    request: Request,
    season_id: SmallId,
    gameweek: Annotated[int | None, QueryParameter(description="One week's table.")] = None,
    month: Annotated[str | None, QueryParameter(description="One month's, by name.")] = None,
    cursor: IdCursor = None,
    limit: Limit = 50,
) -> Table:
    """The overall league. A cursor is the number of places to skip."""
    return await engine(request).season.standings.table(
        season_id, gameweek=gameweek, month=month, start=cursor or 0, limit=limit
    )


@get(SEASON + "/managers/{manager:int}", opt=PUBLIC)
async def get_manager(request: Request, season_id: SmallId, manager: SmallId) -> Career:
    return await engine(request).season.standings.career(season_id, manager)


@get(SEASON + "/managers/{manager:int}/gameweeks/{gameweek:int}", opt=PUBLIC)
async def get_manager_gameweek(
    request: Request, season_id: SmallId, manager: SmallId, gameweek: SmallId
) -> Breakdown:
    """The picks and how each point was earned, once the gameweek has closed."""
    return await engine(request).season.standings.breakdown(season_id, manager, gameweek)


@get(SEASON + "/managers/{manager:int}/transfers", opt=PUBLIC)
async def get_manager_transfers(
    request: Request, season_id: SmallId, manager: SmallId
) -> list[Transfers]:
    """Those of the gameweeks that have closed."""
    play = engine(request).season
    await managers.get_manager(play.reader, season_id, manager)
    return await managers.transfers_of(
        play.reader, await play.catalog(season_id), manager, is_own=False
    )


@get(f"{SEASON}/squad", opt=SIGNED_IN)
async def get_squad(request: Request, season_id: SmallId) -> Squad:
    return await engine(request).season.squads.squad(caller(request), season_id)


@post(f"{SEASON}/squad", opt=SIGNED_IN)
async def enter_season(
    request: Request, season_id: SmallId, data: JSONBody[Enter], key: IdempotencyKey = None
) -> Squad:
    """Buy your first squad."""
    return await _act(request, season_id, key, data)


@post(f"{SEASON}/squad/transfers", opt=SIGNED_IN)
async def make_transfers(
    request: Request, season_id: SmallId, data: JSONBody[MakeTransfers], key: IdempotencyKey = None
) -> Squad:
    """Make all of these transfers, at the prices quoted, or none."""
    return await _act(request, season_id, key, data)


@put(f"{SEASON}/squad/picks", opt=SIGNED_IN)
async def set_picks(
    request: Request, season_id: SmallId, data: JSONBody[SetPicks], key: IdempotencyKey = None
) -> Squad:
    """Choose the eleven, the bench order and the armbands."""
    return await _act(request, season_id, key, data)


@put(f"{SEASON}/squad/chip", opt=SIGNED_IN)
async def set_chip(
    request: Request, season_id: SmallId, data: JSONBody[SetChip], key: IdempotencyKey = None
) -> Squad:
    """Play a chip. Null takes back a bench boost or a triple captain."""
    return await _act(request, season_id, key, data)


@get(f"{SEASON}/squad/transfers", opt=SIGNED_IN)
async def get_own_transfers(request: Request, season_id: SmallId) -> list[Transfers]:
    play = engine(request).season
    catalog = await play.squads.current(season_id)
    own = await managers.manager_of(play.database, season_id, caller(request))
    return await managers.transfers_of(play.database, catalog, own.id, is_own=True)


@get(f"{SEASON}/squad/rewards", opt=SIGNED_IN)
async def get_own_rewards(request: Request, season_id: SmallId) -> list[Reward]:
    play = engine(request).season
    own = await managers.manager_of(play.reader, season_id, caller(request))
    return await rewards.rewards_of(play.reader, await play.catalog(season_id), own.id)


async def _act(request: Request, season_id: int, key: str | None, action: Action) -> Squad:
    squads = engine(request).season.squads
    return stored(await squads.act(caller(request), key, season_id, action), Squad)


routes = [
    *(get_seasons, get_season, get_season_players, get_prices, get_fixtures, get_gameweek_points),
    *(get_season_table, get_manager, get_manager_gameweek, get_manager_transfers),
    *(get_squad, enter_season, make_transfers, set_picks, set_chip),
    *(get_own_transfers, get_own_rewards),
]
