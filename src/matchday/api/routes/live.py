"""Standings."""

from typing import Annotated

from litestar import get
from litestar.params import QueryParameter

from matchday.api.access import PUBLIC, SIGNED_IN, caller, engine
from matchday.api.parameters import Id, Limit, Number, Request
from matchday.contests.templates import ContestId
from matchday.live.standings import Leaderboard, MyTeams

Cursor = Annotated[str | None, QueryParameter(pattern=r"^[0-9]{1,9}-[0-9]{1,10}$")]


@get("/matches/{match_id:int}/contests/{template_id:int}/{number:int}/leaderboard", opt=PUBLIC)
async def get_leaderboard(
    request: Request,
    match_id: Id,
    template_id: Id,
    number: Number,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Leaderboard:
    version, start = map(int, cursor.split("-")) if cursor else (None, 0)
    contest = ContestId(template_id, number)
    return await engine(request).live.standings.leaderboard(
        match_id, contest, version, start, limit
    )


@get("/matches/{match_id:int}/my-teams", opt=SIGNED_IN)
async def get_my_teams(request: Request, match_id: Id) -> MyTeams:
    return await engine(request).live.standings.my_teams(match_id, caller(request))


routes = [get_leaderboard, get_my_teams]
