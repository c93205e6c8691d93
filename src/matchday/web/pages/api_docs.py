"""The API's description, to read and try out. Swagger UI's files come from a package."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal

from litestar import Response, get
from litestar.params import FromPath

from matchday.app.calls import PUBLIC, Request
from matchday.web.assets import file_reply
from matchday.web.replies import Reply, page


@get("/docs", opt=PUBLIC)
async def show_api_docs(request: Request) -> Reply:
    return page(request, "api_docs.html")


@get("/docs/{name:str}", opt=PUBLIC)
async def get_swagger_file(
    request: Request, name: FromPath[Literal["swagger-ui.css", "swagger-ui-bundle.js"]]
) -> Response[bytes]:
    return file_reply(request, name, _read(name), "private, max-age=86400")


@cache
def _read(name: str) -> bytes:
    path = distribution("swagger-ui-py").locate_file(f"swagger_ui/static/{name}")
    return Path(str(path)).read_bytes()


routes = [show_api_docs, get_swagger_file]
