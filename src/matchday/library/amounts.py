"""Callers' numbers, turned into the engine's scaled integers."""

from decimal import Decimal

from matchday.engine.errors import Invalid
from matchday.engine.units import to_scaled
from matchday.sports.numbers import readings

Number = Decimal | int | str


def scaled(value: Number, scale: int, what: str) -> int:
    """Text may be as people type it: 49.50, 1,000,000 or $25."""
    if isinstance(value, Decimal | int):
        return to_scaled(value, scale, what)
    text = str(value).strip()
    found = readings(text)
    if not found:
        raise Invalid("not_a_number", f"{what} is {text[:60]!r}, not a number.")
    return to_scaled(found["."] if "." in found else found[","], scale, what)
