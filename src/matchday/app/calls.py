"""What the API's routes and the web's pages share: access rules, and what a call carries.

Every route states its rule in `opt`, and one without a rule fails.
"""

from typing import Annotated, Any

import litestar
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.params import PathParameter

from matchday.app.matchday import Matchday
from matchday.contests.templates import MAX_CONTESTS, MAX_ID
from matchday.users.people import Role

Call = ASGIConnection[Any, Any, Any, Any]
Request = litestar.Request[Any, Any, Any]
Id = Annotated[int, PathParameter(ge=1, le=MAX_ID)]
SmallId = Annotated[int, PathParameter(ge=1, le=2**31 - 1)]
Number = Annotated[int, PathParameter(ge=1, le=MAX_CONTESTS)]

PUBLIC = {"access": "public"}
SIGNED_IN = {"access": "signed in"}


def staff(*roles: Role) -> dict[str, Any]:
    """Any one of these roles. An admin has them all."""
    return {"access": roles}


def rule_of(handler: BaseRouteHandler) -> Any:
    # The framework answers OPTIONS by itself, with nothing but the methods that a path allows.
    is_options = getattr(handler, "http_methods", None) == {"OPTIONS"}
    return (PUBLIC if is_options else handler.opt)["access"]


def engine(call: Call) -> Matchday:
    matchday: Matchday = call.app.state.matchday
    return matchday


def caller(call: Call) -> int:
    user_id: int = call.scope["user"]
    return user_id


def address(call: Call) -> str:
    return call.client.host if call.client else ""
