"""The one place that renders errors, as RFC 9457 problems."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

import msgspec
from litestar import Request, Response

from matchday.app.problems import Problem
from matchday.app.problems import problem_of as problem_of

Rendered = tuple[int, list[tuple[bytes, bytes]], bytes]  # A status, headers and a body.

MEDIA_TYPE = "application/problem+json"
EXTRA_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"www-authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"retry-after": "5"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"retry-after": "1"},
}


def headers_of(problem: Problem) -> dict[str, str]:
    return {"cache-control": "no-store", **EXTRA_HEADERS.get(HTTPStatus(problem.status), {})}


def rendered(error: Exception) -> Rendered:
    """For those who answer without the framework."""
    problem = problem_of(error)
    body = msgspec.json.encode(problem)
    named = {"content-type": MEDIA_TYPE, "content-length": str(len(body)), **headers_of(problem)}
    return problem.status, [(name.encode(), value.encode()) for name, value in named.items()], body


async def answer(
    send: Callable[[dict[str, Any]], Awaitable[None]],
    status: int,
    headers: list[tuple[bytes, bytes]],
    body: bytes,
) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def respond(_: Request[Any, Any, Any], error: Exception) -> Response[bytes]:
    problem = problem_of(error)
    return Response(
        msgspec.json.encode(problem),
        status_code=problem.status,
        media_type=MEDIA_TYPE,
        headers=headers_of(problem),
    )
