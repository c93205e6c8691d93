"""Who may call what. Every route states its rule in `opt`, and one without a rule fails."""

from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from matchday.app.matchday import Matchday
from matchday.users.people import Role, require_role

Call = ASGIConnection[Any, Any, Any, Any]

PUBLIC = {"access": "public"}
SIGNED_IN = {"access": "signed in"}


def staff(*roles: Role) -> dict[str, Any]:
    """Any one of these roles. An admin has them all."""
    return {"access": roles}


async def guard(call: Call, handler: BaseRouteHandler) -> None:
    rule = handler.opt["access"]
    if rule != PUBLIC["access"]:
        user_id = await engine(call).identity.of(authorization(call))
        if rule != SIGNED_IN["access"]:
            await require_role(engine(call).resources.core, user_id, rule)
        call.scope["user"] = user_id


def engine(call: Call) -> Matchday:
    matchday: Matchday = call.app.state.matchday
    return matchday


def caller(call: Call) -> int:
    user_id: int = call.scope["user"]
    return user_id


def authorization(call: Call) -> bytes:
    return call.headers.get("authorization", "").encode("latin-1")


def address(call: Call) -> str:
    return call.client.host if call.client else ""
