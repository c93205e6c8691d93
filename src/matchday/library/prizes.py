"""Prize tables: designed, read from a file, or written out by the caller."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from matchday.engine.design.designer import design_table
from matchday.engine.errors import Invalid
from matchday.engine.prizes import Tier, check_table, pool_of
from matchday.engine.units import MONEY_SCALE, major_units
from matchday.library.amounts import Number, scaled
from matchday.sports.prize_tables import read_prize_table

Tiers = Iterable[tuple[int, int, Number]]


class PrizeTier(NamedTuple):
    """Each place from `from_rank` to `to_rank`, both included, wins `prize`."""

    from_rank: int
    to_rank: int
    prize: Decimal


class PrizeDesign(NamedTuple):
    tiers: list[PrizeTier]
    cost: float  # The root of the summed squared distance from the ideal prizes.
    notes: list[str]  # Sentences on how first prize differs from a round `top`, if it does.


def design_prizes(
    *, pool: Number, top: Number, minimum: Number, winners: int, tiers: int
) -> PrizeDesign:
    """Design a table of round prizes that pays exactly `pool` to exactly `winners`."""
    asked = scaled(top, MONEY_SCALE, "The top prize")
    design = design_table(
        pool=scaled(pool, MONEY_SCALE, "The pool"),
        top=asked,
        minimum=scaled(minimum, MONEY_SCALE, "The minimum prize"),
        winners=winners,
        tiers=tiers,
    )
    first = major_units(design.tiers[0].prize)
    notes = []
    if not design.is_round:
        notes.append(
            "No table of round prizes was found that adds up to the pool, so first prize alone "
            f"takes the odd amount: {first}."
        )
    elif design.tiers[0].prize != asked:
        notes.append(
            f"First prize is {first}: no table of round prizes was found that starts at "
            f"{major_units(asked)} and adds up to the pool."
        )
    return PrizeDesign(_in_major_units(design.tiers), design.cost, notes)


def prize_table(tiers: Tiers, pool: Number | None = None) -> list[PrizeTier]:
    """Check `(from_rank, to_rank, prize)` rows, and that they add up to `pool` if it is given."""
    return _in_major_units(checked_tiers(tiers, pool))


def read_prizes(path: Path | str, pool: Number | None = None) -> list[PrizeTier]:
    """Read and check a CSV, workbook or JSON prize table."""
    return prize_table(_in_major_units(read_prize_table(path)), pool)


def checked_tiers(tiers: Tiers, pool: Number | None = None) -> list[Tier]:
    table = [
        Tier(first, last, scaled(prize, MONEY_SCALE, f"The prize for rank {first}"))
        for first, last, prize in sorted(tiers, key=lambda tier: tier[0])
    ]
    if not table:
        raise Invalid("prize_table_empty", "The prize table lists no prizes.")
    check_table(table, pool_of(table) if pool is None else scaled(pool, MONEY_SCALE, "The pool"))
    return table


def _in_major_units(tiers: Iterable[Tier]) -> list[PrizeTier]:
    return [PrizeTier(tier.from_rank, tier.to_rank, major_units(tier.prize)) for tier in tiers]
