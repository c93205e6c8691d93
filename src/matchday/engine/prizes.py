"""Prize tables, and how they stretch to fit a contest that did not fill."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.engine.errors import Invalid
from matchday.engine.units import MAX_AMOUNT, major_units


class Tier(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each place from `from_rank` to `to_rank`, both included, wins `prize` minor units."""

    from_rank: int
    to_rank: int
    prize: int

    @property
    def places(self) -> int:
        return self.to_rank - self.from_rank + 1


def pool_of(tiers: Sequence[Tier]) -> int:
    return sum(tier.places * tier.prize for tier in tiers)


def check_table(tiers: Sequence[Tier], pool: int, spots: int | None = None) -> None:
    """Refuse a table that has a gap or an overlap, rises with rank, or misses its pool."""
    above = Tier(0, 0, MAX_AMOUNT)
    for tier in tiers:
        ranks = f"ranks {tier.from_rank} to {tier.to_rank}"
        if tier.from_rank < 1 or tier.places < 1 or not 0 < tier.prize <= MAX_AMOUNT:
            raise Invalid("prize_tier", f"The tier for {ranks} needs places and a positive prize.")
        if tier.from_rank > above.to_rank + 1:
            raise Invalid(
                "prize_gap", f"The prize table has no prize for rank {above.to_rank + 1}."
            )
        if tier.from_rank <= above.to_rank:
            raise Invalid("prize_overlap", f"The prize table lists rank {tier.from_rank} twice.")
        if tier.prize > above.prize:
            raise Invalid("prize_rises", f"The prize for {ranks} is more than the one above it.")
        above = tier
    if spots is not None and above.to_rank > spots:
        raise Invalid("prize_places", f"The table pays {above.to_rank} places of {spots} spots.")
    if max(total := pool_of(tiers), abs(pool)) > MAX_AMOUNT:
        raise Invalid("prize_pool", f"A pool can be at most {major_units(MAX_AMOUNT)}.")
    if total != pool:
        raise Invalid(
            "prize_pool",
            f"The prizes add up to {major_units(total)}, and the pool is {major_units(pool)}.",
        )


def prizes_by_place(tiers: Sequence[Tier], entries: int, pool: int) -> NDArray[np.int64]:
    """Spread `pool` over the paid places that `entries` can reach, in the table's proportions.

    Each place is rounded down, in unbounded integers, and the units left go one each from the top.
    """
    reached = [
        Tier(tier.from_rank, min(tier.to_rank, entries), tier.prize)
        for tier in tiers
        if tier.from_rank <= entries
    ]
    listed = pool_of(reached)
    prizes = np.repeat(
        np.array([tier.prize * pool // listed for tier in reached], np.int64),
        np.array([tier.places for tier in reached], np.int64),
    )
    prizes[: pool - int(prizes.sum())] += 1
    return prizes
