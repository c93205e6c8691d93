"""The parameters and bodies that the routes about money share."""

from datetime import date
from typing import Annotated

import msgspec
from litestar.params import QueryParameter

from matchday.contests.templates import MAX_ID
from matchday.engine.units import MAX_AMOUNT

Cursor = Annotated[
    str | None, QueryParameter(max_length=64, description="The last page's `next_cursor`.")
]
IdFilter = Annotated[int | None, QueryParameter(ge=1, le=MAX_ID)]
AmountQuery = Annotated[int, QueryParameter(ge=1, le=MAX_AMOUNT, description="In minor units.")]
CurrencyQuery = Annotated[str, QueryParameter(max_length=16)]
FirstDay = Annotated[date | None, QueryParameter(name="from", description="The first day.")]
LastDay = Annotated[date | None, QueryParameter(name="to", description="The last day, included.")]
TimeZone = Annotated[str, QueryParameter(max_length=64, description="Such as Asia/Kolkata.")]


class Because(msgspec.Struct, forbid_unknown_fields=True):
    reason: str
