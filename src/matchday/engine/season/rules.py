"""The `[season]` table of a rule set: squads, transfers, chips and how a gameweek is ranked."""

from enum import StrEnum
from typing import Annotated, Literal

import msgspec

from matchday.engine.formations import Formation

# The scoring kernel counts each role of a squad in four bits of one word.
MAX_SQUAD_SIZE = 15
MAX_ROLES = 4

Gameweek = Annotated[int, msgspec.Meta(ge=1, le=255)]
Count = Annotated[int, msgspec.Meta(ge=0, le=100)]
Multiplier = Annotated[int, msgspec.Meta(ge=1, le=10)]


class Chip(StrEnum):
    """The values are FPL's names."""

    wildcard = "wildcard"
    free_hit = "freehit"
    bench_boost = "bboost"
    triple_captain = "3xc"


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class ChipWindow(_Table, frozen=True):
    """One use of a chip, in any gameweek from `first` to `last`."""

    chip: Chip
    first: Gameweek
    last: Gameweek

    def __post_init__(self) -> None:
        if self.first > self.last:
            raise ValueError("a chip's first gameweek cannot come after its last")


class TopUp(_Table, frozen=True):
    """Everyone starts this gameweek with at least so many free transfers."""

    gameweek: Gameweek
    free_transfers: Count


class TransferRules(_Table, frozen=True):
    free_per_gameweek: Count = 1
    max_saved: Count = 5  # The most free transfers that a manager can have in hand.
    hit_points: Count = 4  # The cost of each further transfer.
    max_per_gameweek: Count = 100  # Unless they are all free: see `Week.unlimited`.
    profit_percent: Count = 50  # The seller's share of a rise in price.
    chips_keep_saved: bool = True  # Otherwise a wildcard or free hit wipes saved transfers.
    top_ups: tuple[TopUp, ...] = ()

    def __post_init__(self) -> None:
        if self.free_per_gameweek > self.max_saved:
            raise ValueError("max_saved cannot be less than free_per_gameweek")


class SeasonRules(_Table, frozen=True, kw_only=True):
    squad: Formation  # Its `credits` are the budget that a manager starts with.
    eleven: Formation
    transfers: TransferRules = TransferRules()
    chips: tuple[ChipWindow, ...] = ()
    consecutive_free_hits: bool = True
    captain: Multiplier = 2
    triple_captain: Multiplier = 3
    # "after_hits" shares ties. "before_hits" is FPL's own, and breaks them by fewer transfers.
    gameweek_rank: Literal["after_hits", "before_hits"] = "after_hits"
    win_points: Count = 3  # In a head-to-head league.
    draw_points: Count = 1

    def __post_init__(self) -> None:
        if not 2 <= self.eleven.size <= self.squad.size <= MAX_SQUAD_SIZE:
            raise ValueError(f"sizes must be 2 <= eleven <= squad <= {MAX_SQUAD_SIZE}")
        if self.squad.roles.keys() != self.eleven.roles.keys() or len(self.roles) > MAX_ROLES:
            raise ValueError(f"squad and eleven must list the same roles, {MAX_ROLES} at most")
        if self.squad.credits is None or self.squad.credits <= 0:
            raise ValueError("the squad needs a budget: set its credits")
        if self.eleven.credits is not None or self.eleven.max_per_side is not None:
            raise ValueError("credits and max_per_side belong to the squad, not the eleven")

    @property
    def roles(self) -> tuple[str, ...]:
        """Sorted, so that their order survives being stored as JSON."""
        return tuple(sorted(self.squad.roles))
