"""The stretch of time that a statement or a report covers."""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from matchday.engine.errors import Invalid

FIRST_DAY = date(2000, 1, 1)
LAST_DAY = date(2999, 12, 31)


class Period(NamedTuple):
    start: datetime
    end: datetime  # The first moment after it.


def days(first: date | None = None, last: date | None = None, time_zone: str = "UTC") -> Period:
    """Whole days, with both ends included. An end that is left out is open."""
    first, last = first or FIRST_DAY, last or LAST_DAY
    if not FIRST_DAY <= first <= last <= LAST_DAY:
        raise Invalid(
            "bad_period",
            f"A period runs forwards, between {FIRST_DAY} and {LAST_DAY}: not {first} to {last}.",
        )
    try:
        zone = UTC if time_zone == "UTC" else ZoneInfo(time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid(
            "bad_time_zone", f"{time_zone[:60]!r} is not a time zone, such as Asia/Kolkata."
        ) from None
    after = last + timedelta(days=1)
    return Period(datetime.combine(first, time(), zone), datetime.combine(after, time(), zone))


ALL_TIME = days()
