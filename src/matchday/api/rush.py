"""A short way past the framework for the two requests of the deadline rush.

Routing and injection cost more than a batched join does. So a well-formed join or team edit is
decoded here and handed to the same feature call that its route makes. Anything else, a malformed
one included, goes on to that route.
"""

import os
import re
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from matchday.api import problems
from matchday.app.matchday import Matchday
from matchday.contests.joining import Join
from matchday.teams.picks import Picks

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

PATH = re.compile(r"/v1/matches/([1-9][0-9]{0,14})/(?:entries|teams/([1-9][0-9]{0,3}))")
_JOIN_ROUTE, _EDIT_ROUTE = "/v1/matches/{match_id}/entries", "/v1/matches/{match_id}/teams/{number}"
_decode_join = msgspec.json.Decoder(Join).decode
_decode_picks = msgspec.json.Decoder(Picks).decode
_JSON = (b"content-type", b"application/json")
_PRIVATE = (b"cache-control", b"no-store")


class Rush:
    def __init__(self, framework: Any) -> None:
        self.framework = framework
        self._behind_proxy: Any = ProxyHeadersMiddleware(
            framework, os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")
        )
        self._matchday: Matchday | None = None

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        path = scope.get("rush")  # `Door` has matched it against `PATH`.
        if path is None or scope.get("method") != ("PUT" if path[2] else "POST"):
            await self._behind_proxy(scope, receive, send)
            return
        message = await receive()
        try:
            if message.get("more_body"):
                raise ValueError("The framework gathers a long body, and bounds its size.")
            data = (_decode_picks if path[2] else _decode_join)(message.get("body", b""))
        except (msgspec.DecodeError, ValueError):
            await self._behind_proxy(scope, _replaying(message, receive), send)
            return

        scope["path_template"] = _EDIT_ROUTE if path[2] else _JOIN_ROUTE
        matchday = self._matchday = self._matchday or self.framework.state.matchday
        headers = dict(reversed(scope["headers"]))  # The first of a repeated header counts.
        try:
            user_id = await matchday.identity.of(headers.get(b"authorization", b""))
            key = headers.get(b"idempotency-key", b"").decode("latin-1")
            if isinstance(data, Join):
                body = await matchday.joins.join(user_id, key, int(path[1]), data)
                status, extra = 201, [_JSON, _PRIVATE, (b"content-length", b"%d" % len(body))]
            else:
                await matchday.teams.save(user_id, int(path[1]), int(path[2]), data, key)
                status, extra, body = 204, [_PRIVATE], b""
        except Exception as error:
            status, extra, body = problems.rendered(error)
        await send({"type": "http.response.start", "status": status, "headers": extra})
        await send({"type": "http.response.body", "body": body})


def _replaying(first: Message, receive: Receive) -> Receive:
    unread = [first]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
