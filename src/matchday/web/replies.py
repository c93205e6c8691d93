"""The three ways in which a handler answers: a page, "done, go here", or a refusal."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import jinja2
from litestar import Response

from matchday.app.calls import Request, engine
from matchday.app.problems import problem_of
from matchday.web import assets, wording
from matchday.web.forms import guard_fields
from matchday.web.visits import FLASH, read_cookie, set_cookie, visit_of

Reply = Response[str]

FLASH_SECONDS = 60
FLASH_CHARACTERS = 300  # Escaped, the worst of them still fit in a cookie.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")

templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= wording.FILTERS
templates.globals |= {"static": assets.static, "guard_fields": guard_fields}


def page(request: Request, template: str, /, *, status: int = 200, **context: Any) -> Reply:
    """Every template also gets `request`, `visit`, `user`, `settings`, `now` and `flash`."""
    visit, flash = visit_of(request), None
    # A page that refreshes itself must not swallow a message meant for the next one.
    if (message := read_cookie(request, FLASH)) and not _is_scripted(request):
        flash = message.partition(":")[::2]
        set_cookie(request, FLASH, "")
    shared = {"request": request, "visit": visit, "user": visit.user, "flash": flash}
    html = templates.get_template(template).render(
        shared, settings=engine(request).resources.settings, now=datetime.now(UTC), **context
    )
    return Response(html, status_code=status, media_type="text/html", cookies=visit.cookies)


def go(request: Request, path: str, message: str = "", *, tone: str = "good") -> Reply:
    """Send the browser on, with a message for the next page. Tones: good, info, warn, bad."""
    if message:
        flash = quote(f"{tone}:{message[:FLASH_CHARACTERS]}")
        set_cookie(request, FLASH, flash, FLASH_SECONDS)
    return Response(
        "",
        status_code=204 if _is_scripted(request) else 303,
        headers={"location": local(path)},
        media_type="text/plain",
        cookies=visit_of(request).cookies,
    )


def back(request: Request, message: str = "", *, tone: str = "good") -> Reply:
    """To the page that the form was on."""
    return go(request, _referrer(request), message, tone=tone)


def welcome(request: Request) -> Reply:
    """A stranger has followed an invitation, and comes back to it once they have signed up."""
    door = "/sign-up" if engine(request).resources.settings.sign_up else "/sign-in"
    query = urlencode({"next": _address(str(request.url))})
    message = "You have been invited to play. You will go straight there from here."
    return go(request, f"{door}?{query}", message, tone="info")


def local(path: str | None) -> str:
    """Anything that could lead to another site leads home instead."""
    return path if path and _LOCAL_PATH.fullmatch(path) else "/"


def refusal(request: Request, error: Exception) -> Reply:
    """A form's refusal is shown on the form. Any other gets a page."""
    problem = problem_of(error)
    if problem.code == "sign_in_needed":
        wanted = _address(str(request.url)) if request.method == "GET" else _referrer(request)
        return go(request, f"/sign-in?{urlencode({'next': wanted})}")
    if _is_scripted(request):
        return Response(problem.detail, status_code=problem.status, media_type="text/plain")
    if request.method == "POST" and "referer" in request.headers and problem.status < 500:
        return back(request, problem.detail, tone="bad")
    return page(request, "error.html", status=problem.status, problem=problem)


def _is_scripted(request: Request) -> bool:
    return "x-scripted" in request.headers


def _referrer(request: Request) -> str:
    return _address(request.headers.get("referer", "/"))


def _address(url: str) -> str:
    parts = urlsplit(url)
    return quote(parts.path, safe="/%") + f"?{parts.query}" * bool(parts.query)
