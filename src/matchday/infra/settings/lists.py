"""Settings that hold several values: a list written with commas or spaces, or JSON."""

import json
from typing import Annotated

from pydantic import BeforeValidator
from pydantic_settings import NoDecode


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def from_json(value: object) -> object:
    """Decoded here, so that a mistake is reported like any other bad setting."""
    return json.loads(value) if isinstance(value, str) else value


Listed = Annotated[list[str], NoDecode, BeforeValidator(_split)]
