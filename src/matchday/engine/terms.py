"""The money side of a contest: what it costs, when it runs, and what it then pays."""

from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from matchday.engine.errors import Invalid
from matchday.engine.prizes import Tier, check_table, prizes_by_place
from matchday.engine.units import MAX_AMOUNT

Amount = Annotated[int, Meta(ge=0, le=MAX_AMOUNT, description="In minor units.")]

MAX_SPOTS = 1_000_000_000
MAX_TIERS = 1_000


class Terms(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """With fewer entries than spots, a guaranteed contest still pays its whole pool, a flexible
    one shrinks its pool and its paid places in proportion, and any other refunds.
    """

    fee: Amount
    spots: Annotated[int, Meta(ge=2, le=MAX_SPOTS)]
    pool: Amount
    prizes: Annotated[tuple[Tier, ...], Meta(max_length=MAX_TIERS)]
    kind: Literal["guaranteed", "flexible", "fill_or_refund"] = "fill_or_refund"
    min_entries: Annotated[int, Meta(ge=1, description="For a guaranteed or flexible pool.")] = 2
    currency: Annotated[str, Meta(min_length=1, max_length=16)] = "coins"

    def check(self) -> None:
        check_table(self.prizes, self.pool, self.spots)
        if self.min_entries > self.spots:
            raise Invalid("min_entries", "A contest cannot need more entries than it has spots.")
        if self.fee * self.spots > MAX_AMOUNT:
            raise Invalid("fees_too_large", f"A full contest's fees can be at most {MAX_AMOUNT}.")

    @property
    def entries_needed(self) -> int:
        return self.spots if self.kind == "fill_or_refund" else self.min_entries

    @property
    def is_sponsored(self) -> bool:
        """A free contest's prizes come from the sponsor's account, and not the house's."""
        return self.fee == 0

    def pool_for(self, entries: int) -> int:
        return self.pool * entries // self.spots if self.kind == "flexible" else self.pool

    def prizes_for(self, entries: int) -> NDArray[np.int64]:
        """The prize of each paid place, in a contest that runs with this many entries."""
        places = entries
        if self.kind == "flexible" and self.prizes:
            places = -(-self.prizes[-1].to_rank * entries // self.spots)
        return prizes_by_place(self.prizes, places, self.pool_for(entries))
