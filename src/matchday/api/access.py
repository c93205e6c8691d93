"""Who may call what, by bearer token."""

from litestar.handlers import BaseRouteHandler

from matchday.app.calls import PUBLIC, SIGNED_IN, Call, address, caller, engine, rule_of, staff
from matchday.users.people import require_role

__all__ = [
    "PUBLIC",
    "SIGNED_IN",
    "Call",
    "address",
    "authorization",
    "caller",
    "engine",
    "guard",
    "staff",
]


async def guard(call: Call, handler: BaseRouteHandler) -> None:
    rule = rule_of(handler)
    if rule != PUBLIC["access"]:
        user_id = await engine(call).identity.of(authorization(call))
        if rule != SIGNED_IN["access"]:
            await require_role(engine(call).resources.core, user_id, rule)
        call.scope["user"] = user_id


def authorization(call: Call) -> bytes:
    return call.headers.get("authorization", "").encode("latin-1")
