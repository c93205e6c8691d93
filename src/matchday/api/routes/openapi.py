"""The API's description of itself."""

from functools import cache
from typing import Any

import msgspec
from litestar import Litestar, get
from litestar.routes import HTTPRoute

from matchday.api.access import PUBLIC, SIGNED_IN
from matchday.api.parameters import Request
from matchday.api.problems import MEDIA_TYPE
from matchday.app.problems import Problem

SCHEMAS = "#/components/schemas/{name}"


@get("/openapi.json", opt=PUBLIC, include_in_schema=False)
async def get_openapi(request: Request) -> dict[str, Any]:
    return describe(request.app)


@cache
def describe(app: Litestar) -> dict[str, Any]:
    """The framework's document, with what it cannot know: our errors, and who may call what."""
    document = app.openapi_schema.to_schema()
    (problem,), added = msgspec.json.schema_components([Problem], ref_template=SCHEMAS)
    schemas = document["components"]["schemas"] = document["components"]["schemas"] | added
    for name, schema in schemas.items():
        schema["title"] = name  # Generators name classes by title, and features share names.
    refusal = {
        "description": "A refusal or a failure.",
        "content": {MEDIA_TYPE: {"schema": problem}},
    }
    for route in app.routes:
        if isinstance(route, HTTPRoute):
            for method, operation in document["paths"].get(route.path_format, {}).items():
                rule = route.route_handler_map[method.upper()][0].opt["access"]
                _complete(operation, rule, refusal)
    return document


def _complete(operation: dict[str, Any], rule: Any, refusal: dict[str, Any]) -> None:
    operation["responses"].pop("400", None)
    operation["responses"]["default"] = refusal
    for parameter in operation.get("parameters", []):
        if parameter["name"] == "Idempotency-Key":
            parameter |= {"required": True, "schema": {"type": "string"}}
    if rule == PUBLIC["access"]:
        operation["security"] = [{}, {"token": []}]
    elif rule != SIGNED_IN["access"]:
        needs = f"Needs the role {' or '.join(rule)}."
        operation["description"] = f"{operation.get('description') or ''}\n\n{needs}".strip()


routes = [get_openapi]
