"""Stylesheets, scripts and icons, at addresses that change whenever any of them does."""

import gzip
import mimetypes
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from litestar import Response, get
from litestar.params import PathParameter

from matchday.app.calls import PUBLIC, Request
from matchday.engine.errors import NotFound

FOLDER = Path(__file__).with_name("static")


def static(name: str) -> str:
    """All share one folder, so that modules can import each other by name."""
    return f"/static/{_edition()}/{name}"


@get("/static/{edition:str}/{name:str}", opt=PUBLIC)
async def get_asset(
    request: Request,
    edition: Annotated[str, PathParameter()],
    name: Annotated[str, PathParameter()],
) -> Response[bytes]:
    if name not in _files():
        raise NotFound("not_found", "There is no such file.")
    # During an upgrade, a node may be asked for another node's edition. That must not be kept.
    lasting = "public, max-age=31536000, immutable" if edition == _edition() else "no-store"
    return file_reply(request, name, _files()[name], lasting)


def file_reply(request: Request, name: str, body: bytes, cache_control: str) -> Response[bytes]:
    headers = {"cache-control": cache_control, "vary": "accept-encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        headers["content-encoding"], body = "gzip", _compressed(body)
    return Response(body, headers=headers, media_type=mimetypes.guess_type(name)[0])


@cache
def _files() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted(FOLDER.iterdir())}


@cache
def _compressed(body: bytes) -> bytes:
    return gzip.compress(body, compresslevel=6)


@cache
def _edition() -> str:
    return sha256(b"".join(_files().values())).hexdigest()[:12]
