"""How numbers and times are written on a page. Each function is a template filter."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from markupsafe import Markup

from matchday.engine.units import CREDIT_SCALE, MONEY_SCALE, from_scaled, major_units


def amount(minor_units: int) -> str:
    """4950 is 49.50, and 100000 is 1,000."""
    whole, part = divmod(minor_units, MONEY_SCALE)
    return f"{major_units(minor_units) if part else whole:,}".replace("-", "\N{MINUS SIGN}")


def typed(minor_units: int) -> str:
    """As the value of an input."""
    return f"{from_scaled(minor_units, MONEY_SCALE):f}"


def money(minor_units: int, currency: str = "coins") -> str:
    unit = "coin" if (minor_units, currency) == (MONEY_SCALE, "coins") else currency
    return f"{amount(minor_units)}\N{NO-BREAK SPACE}{unit}"


def number(value: int | Decimal) -> str:
    return f"{Decimal(value).normalize():,f}".replace("-", "\N{MINUS SIGN}")


def tenths(scaled: int) -> str:
    return f"{from_scaled(scaled, CREDIT_SCALE):.1f}"


def ordinal(place: int) -> str:
    suffixes = {} if place % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{place:,}{suffixes.get(place % 10, 'th')}"


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def words(code: str) -> str:
    return code.replace("_", " ").capitalize()


def initials(name: str) -> str:
    """For a side's crest: Mumbai Indians is MI, and Harbour is HAR."""
    parts = name.upper().split()
    return "".join(part[0] for part in parts[:3]) if len(parts) > 1 else name.upper()[:3]


def pairs(values: Iterable[str]) -> list[tuple[str, str]]:
    """Options that are their own labels."""
    return [(value, value) for value in values]


def when(moment: datetime, style: str = "moment") -> Markup:
    """In UTC, until a script makes it local. Styles: moment, day, time, countdown, ago."""
    moment = moment.astimezone(UTC)
    return Markup('<time datetime="{}" data-style="{}">{}</time>').format(
        moment.isoformat(timespec="seconds"), style, f"{moment:%d %b %Y, %H:%M} UTC"
    )


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        amount,
        typed,
        money,
        number,
        tenths,
        ordinal,
        plural,
        words,
        initials,
        pairs,
        when,
    )
}
