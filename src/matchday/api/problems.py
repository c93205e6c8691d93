"""The one place that renders errors, as RFC 9457 problems."""

from http import HTTPStatus
from typing import Any

import msgspec
from litestar import Request, Response

from matchday.app.problems import Problem
from matchday.app.problems import problem_of as problem_of

MEDIA_TYPE = "application/problem+json"
EXTRA_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"www-authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"retry-after": "5"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"retry-after": "1"},
}


def headers_of(problem: Problem) -> dict[str, str]:
    return {"cache-control": "no-store", **EXTRA_HEADERS.get(HTTPStatus(problem.status), {})}


def respond(_: Request[Any, Any, Any], error: Exception) -> Response[bytes]:
    problem = problem_of(error)
    return Response(
        msgspec.json.encode(problem),
        status_code=problem.status,
        media_type=MEDIA_TYPE,
        headers=headers_of(problem),
    )
