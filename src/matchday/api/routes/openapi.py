"""The API's description of itself."""

from typing import Any

from litestar import get

from matchday.api.access import PUBLIC
from matchday.api.parameters import Request


@get("/openapi.json", opt=PUBLIC, include_in_schema=False)
async def get_openapi(request: Request) -> dict[str, Any]:
    return request.app.openapi_schema.to_schema()


routes = [get_openapi]
