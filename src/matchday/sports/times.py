"""Moments as people write them. Neither a zone nor the order of day and month is ever guessed."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from matchday.engine.errors import Invalid

_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_DATES = ("%Y %m %d", _DAY_FIRST, _MONTH_FIRST, "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_MOMENT = re.compile(
    r"(?P<date>.{8,30}?)[T ,]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    r" ?(?P<half>[AP]M)? ?(?P<offset>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?",
    re.ASCII,
)


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid(
            "unknown_zone", f"{name[:60]!r} is not a time zone such as Asia/Kolkata or UTC."
        ) from None


def date_layouts(texts: Iterable[str]) -> Sequence[str]:
    """One 26/03/2027 in a column shows that its 02/04/2027 has the day first too."""
    matches = filter(None, map(_match, texts))
    shown = {layout for found in matches if len(fits := _readings(found)) == 1 for layout in fits}
    orders = {_DAY_FIRST, _MONTH_FIRST}
    ruled_out = orders - shown if len(orders & shown) == 1 else set()
    return [layout for layout in _DATES if layout not in ruled_out]


def read_moment(text: str, zone: tzinfo | None, layouts: Sequence[str] = _DATES) -> datetime:
    """`zone` is for a time that has no offset of its own."""
    found = _match(text)
    readings = set(_readings(found, layouts).values()) if found else set()
    if not readings:
        raise Invalid(
            "bad_time", f"{text[:60]!r} is not a date and time such as 2027-03-26 19:30+05:30."
        )
    if len(readings) > 1:
        raise Invalid(
            "time_ambiguous", f"{text!r} could have the day or the month first. Write YYYY-MM-DD."
        )
    (moment,) = readings
    if moment.tzinfo:
        return moment
    if zone is None:
        raise Invalid(
            "time_without_zone",
            f"{text!r} has no time zone. Add an offset such as +05:30, or name a timezone.",
        )
    moment = moment.replace(tzinfo=zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Invalid("time_ambiguous", f"The clocks change at {text!r} in {zone}. Add an offset.")
    return moment


def _match(text: str) -> re.Match[str] | None:
    return _MOMENT.fullmatch(" ".join(text.upper().split()))


def _readings(found: re.Match[str], layouts: Sequence[str] = _DATES) -> dict[str, datetime]:
    date = re.sub(r"[-/., ]+", " ", found["date"]).strip()
    text = f"{date} {found['hour']}:{found['minute']}:{found['second'] or 0}{found['half'] or ''}"
    clock = "%I:%M:%S%p" if found["half"] else "%H:%M:%S"
    if offset := found["offset"]:
        text += "Z" if offset.isalpha() else offset.ljust(5, "0")
        clock += "%z"
    readings = {}
    for layout in layouts:
        with suppress(ValueError):
            readings[layout] = datetime.strptime(text, f"{layout} {clock}")  # noqa: DTZ007
    return readings
