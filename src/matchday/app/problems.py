"""What a caller is told about an error, whether by the API or on a page."""

import logging
from http import HTTPStatus

import msgspec
from litestar.exceptions import HTTPException, ValidationException

from matchday.engine.errors import Breach, MatchdayError

HUNG_UP = (
    "client disconnected prematurely"  # Litestar gives this as a 500, with no class of its own.
)

log = logging.getLogger(__name__)


class Problem(msgspec.Struct, frozen=True):
    title: str
    status: int
    code: str  # Stable: programs branch on this, and show `detail` to people.
    detail: str


def problem_of(error: Exception) -> Problem:
    if isinstance(error, MatchdayError) and not isinstance(error, Breach):
        status, code, detail = error.status, error.code, error.detail
    elif isinstance(error, ValidationException):
        faults = error.extra if isinstance(error.extra, list) else []
        causes = "; ".join(f"{fault.get('key')}: {fault.get('message')}" for fault in faults)
        status, code, detail = error.status_code, "bad_request", causes or error.detail
    elif isinstance(error, HTTPException) and error.status_code < 500:
        status, detail = error.status_code, error.detail
        code = "too_large" if status == 413 else HTTPStatus(status).name.lower()
    elif isinstance(error, HTTPException) and error.detail == HUNG_UP:
        status, code, detail = 400, "bad_request", "The request was cut short."
    else:
        log.error("A request failed", exc_info=error)
        status, code, detail = 500, "internal_error", "Something went wrong. It has been logged."
    return Problem(HTTPStatus(status).phrase, status, code, detail)
