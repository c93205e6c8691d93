"""Feed events and points."""

from typing import Annotated

import msgspec
from litestar import get, post
from litestar.params import JSONBody
from msgspec import Meta

from matchday.api.access import PUBLIC, caller, engine, staff
from matchday.api.parameters import Id, Request
from matchday.feed import finality, versions
from matchday.feed.ingestion import SCORER, ingest
from matchday.feed.versions import PointsVersion
from matchday.sports.events import FeedEvent
from matchday.users.people import Role


class Events(msgspec.Struct, forbid_unknown_fields=True):
    events: Annotated[list[FeedEvent], Meta(max_length=10_000)]


class SignOff(msgspec.Struct, forbid_unknown_fields=True):
    version: int


@get("/matches/{match_id:int}/points", opt=PUBLIC)
async def get_points(request: Request, match_id: Id) -> PointsVersion:
    await engine(request).matches.get(match_id)
    return await versions.latest(engine(request).resources.core, match_id)


@post("/admin/matches/{match_id:int}/events", opt=staff(Role.scorer), status_code=200)
async def score_events(request: Request, match_id: Id, data: JSONBody[Events]) -> PointsVersion:
    return await ingest(engine(request).resources, match_id, data.events, SCORER, caller(request))


@post("/admin/matches/{match_id:int}/sign-off", opt=staff(Role.scorer), status_code=204)
async def sign_off(request: Request, match_id: Id, data: JSONBody[SignOff]) -> None:
    await finality.sign_off(engine(request).resources, caller(request), match_id, data.version)


routes = [get_points, score_events, sign_off]
