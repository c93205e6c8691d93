"""What a check reports."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class Breach(NamedTuple):
    promise: str  # "P1" to "P10".
    detail: str


def differences(
    promise: str, what: str, due: Mapping[Any, Any], found: Mapping[Any, Any]
) -> Iterator[Breach]:
    for key in [*due, *(key for key in found if key not in due)]:
        if due.get(key) != found.get(key):
            yield Breach(
                promise, f"{what} {key} should be {due.get(key)}, and is {found.get(key)}."
            )
