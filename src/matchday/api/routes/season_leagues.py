"""Private leagues. Only their members can see them."""

from typing import Annotated

import msgspec
from litestar import delete, get, post
from litestar.params import FromQuery, JSONBody

from matchday.api.access import SIGNED_IN, caller, engine
from matchday.api.parameters import Id, IdCursor, IdempotencyKey, Limit, Request, stored
from matchday.api.routes.season import SEASON, SmallId
from matchday.season.league_tables import HeadToHead, Side
from matchday.season.leagues import League, NewLeague, membership
from matchday.season.standings import Table

LEAGUE = "/leagues/{league_id:int}"


class Invitation(msgspec.Struct, forbid_unknown_fields=True):
    code: Annotated[str, msgspec.Meta(max_length=100)]


@get(f"{SEASON}/leagues", opt=SIGNED_IN)
async def get_leagues(request: Request, season_id: SmallId) -> list[League]:
    return await engine(request).season.leagues.of_user(caller(request), season_id)


@post(f"{SEASON}/leagues", opt=SIGNED_IN)
async def create_league(
    request: Request, season_id: SmallId, data: JSONBody[NewLeague], key: IdempotencyKey = None
) -> League:
    leagues = engine(request).season.leagues
    return stored(await leagues.create(caller(request), key, season_id, data), League)


@post(f"{SEASON}/leagues/join", opt=SIGNED_IN, status_code=200)
async def join_league(request: Request, season_id: SmallId, data: JSONBody[Invitation]) -> League:
    return await engine(request).season.leagues.join(caller(request), season_id, data.code)


@get(LEAGUE, opt=SIGNED_IN)
async def get_league(request: Request, league_id: Id) -> League:
    return await _own(request, league_id)


@get(f"{LEAGUE}/table", opt=SIGNED_IN)
async def get_league_table(
    request: Request,
    league_id: Id,
    gameweek: FromQuery[int | None] = None,
    month: FromQuery[str | None] = None,
    cursor: IdCursor = None,
    limit: Limit = 50,
) -> Table:
    """By points: since the league's first gameweek, or in one gameweek or month."""
    return await engine(request).season.league_tables.by_points(
        await _own(request, league_id),
        gameweek=gameweek,
        month=month,
        start=cursor or 0,
        limit=limit,
    )


@get(f"{LEAGUE}/head-to-head", opt=SIGNED_IN)
async def get_head_to_head(request: Request, league_id: Id) -> HeadToHead:
    return await engine(request).season.league_tables.head_to_head(await _own(request, league_id))


@get(LEAGUE + "/head-to-head/{gameweek:int}", opt=SIGNED_IN)
async def get_league_matches(
    request: Request, league_id: Id, gameweek: SmallId
) -> list[tuple[Side, Side]]:
    tables = engine(request).season.league_tables
    return await tables.matches(await _own(request, league_id), gameweek)


@post(f"{LEAGUE}/code", opt=SIGNED_IN, status_code=200)
async def change_league_code(request: Request, league_id: Id) -> League:
    """Replace the invite code, as the owner."""
    return await engine(request).season.leagues.change_code(caller(request), league_id)


@delete(LEAGUE + "/members/{manager:int}", opt=SIGNED_IN)
async def remove_league_member(request: Request, league_id: Id, manager: SmallId) -> None:
    """Leave, or as the owner put someone out."""
    await engine(request).season.leagues.remove(caller(request), league_id, manager)


async def _own(request: Request, league_id: int) -> League:
    """Asked of the primary, so that joining and being put out both work at once."""
    league, _ = await membership(engine(request).season.database, caller(request), league_id)
    return league


routes = [
    *(get_leagues, create_league, join_league, get_league, get_league_table),
    *(get_head_to_head, get_league_matches, change_league_code, remove_league_member),
]
