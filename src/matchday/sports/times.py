"""Moments as people write them. Neither a zone nor the order of day and month is ever guessed."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from matchday.engine.errors import Invalid

_DATES = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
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


def read_moment(text: str, zone: tzinfo | None) -> datetime:
    """`zone` is for a time that has no offset of its own."""
    found = _MOMENT.fullmatch(" ".join(text.upper().split()))
    readings = _readings(found) if found else set()
    if not (found and readings):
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


def _readings(found: re.Match[str]) -> set[datetime]:
    date = re.sub(r"[-/., ]+", " ", found["date"]).strip()
    text = f"{date} {found['hour']}:{found['minute']}:{found['second'] or 0}{found['half'] or ''}"
    clock = "%I:%M:%S%p" if found["half"] else "%H:%M:%S"
    if offset := found["offset"]:
        text += "Z" if offset.isalpha() else offset.ljust(5, "0")
        clock += "%z"
    readings = set()
    for layout in _DATES:
        with suppress(ValueError):
            readings.add(datetime.strptime(text, f"{layout} {clock}"))  # noqa: DTZ007
    return readings
