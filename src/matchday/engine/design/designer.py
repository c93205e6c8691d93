"""From a request to a table: what cannot be done, and which first prize to try in what order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from matchday.engine.design.curve import Curve, Integers, fit_curve
from matchday.engine.design.search import blank_draft, first_place_drafts, search, survey
from matchday.engine.errors import Invalid, TooLarge
from matchday.engine.prizes import Tier, check_table
from matchday.engine.units import MAX_AMOUNT, MONEY_SCALE, major_units

MAX_WINNERS = 100_000_000
# More tiers than this are allowed in a request, and left unused.
MOST_TIERS_USED = 100
# Drafts kept at each step, times the tiers. With few tiers, fewer drafts can meet the pool exactly.
EFFORT = 24_000
# A search that finds nothing runs again, varied and this many times wider.
SECOND_EFFORT = 5

_LEADS = {*range(1, 11), *range(5, 101, 5), *range(25, 251, 25), *range(50, 1001, 50)}
ROUND_PRIZES: list[int] = sorted(
    {
        prize
        for lead in _LEADS
        for zeros in range(len(str(MAX_AMOUNT)))
        if (prize := lead * 10**zeros * MONEY_SCALE) <= 2 * MAX_AMOUNT
    }
)


@dataclass(frozen=True)
class Design:
    tiers: list[Tier]
    cost: float  # The root of the summed squared distance from the ideal prizes, in major units.

    @property
    def is_round(self) -> bool:
        """False where first prize took an odd amount. Every other prize is always round."""
        return self.tiers[0].prize in ROUND_PRIZES


def design_table(*, pool: int, top: int, minimum: int, winners: int, tiers: int) -> Design:
    """Pay exactly `pool` to exactly `winners`, in at most `tiers` tiers. In minor units."""
    _check_request(pool, top, minimum, winners, tiers)
    curve = fit_curve(pool, top, minimum, winners)
    if winners == 1:
        table = [Tier(1, 1, pool)]
    else:
        most_tiers = min(tiers, winners, MOST_TIERS_USED)
        table = next(filter(None, _attempts(curve, pool, top, minimum, winners, most_tiers)))
    check_table(table, pool, winners)
    after, last, prize = np.array([(t.from_rank - 1, t.to_rank, t.prize) for t in table]).T
    return Design(table, math.sqrt(max(curve.error(after, last, prize).sum(), 0)) / MONEY_SCALE)


def _attempts(
    curve: Curve, pool: int, top: int, minimum: int, winners: int, tiers: int
) -> Iterator[list[Tier] | None]:
    """Search for each kind of table, best kind first. The last search cannot fail."""
    width = EFFORT // tiers
    efforts = [(width, False), (SECOND_EFFORT * width, True)]
    lowest = _round_up(minimum)
    highest = pool - (winners - 1) * lowest
    prizes = np.array([prize for prize in ROUND_PRIZES[::-1] if lowest <= prize <= highest])
    # A table that goes no lower than a prize pays a multiple of that prize's step.
    steps = np.gcd.accumulate(prizes)

    if pool % steps[-1] == 0:
        blank = blank_draft(pool, tiers)
        if top in prizes:
            below = prizes <= top
            outlook = survey(curve, prizes[below], pool % steps[below] == 0, tiers)
            yield from (search(outlook, blank, *effort, first_prize=top) for effort in efforts)
        outlook = survey(curve, prizes, pool % steps == 0, tiers)
        yield from (search(outlook, blank, *effort) for effort in efforts)

    # First place takes the odd amount: as near `top` as leaves the rest a sum they can reach.
    outlook = survey(curve, prizes, np.full(len(prizes), True), tiers)
    last_ideal = curve.money_below(np.array(winners - 1))
    step = int(steps[min(int((prizes > last_ideal).sum()), len(prizes) - 1)])
    nearest = top + (pool - top) % step
    flat_rest = pool - (winners - 1) * prizes[prizes <= pool // winners]
    choices: list[Integers] = [
        np.array([nearest - step, nearest]),
        np.append(nearest + step * np.arange(-width, width), flat_rest),
    ]
    for firsts in choices:
        possible = firsts[(firsts > lowest) & (firsts <= highest)]
        yield search(outlook, first_place_drafts(curve, possible, pool, tiers), width)
    yield [Tier(1, 1, highest), Tier(2, winners, lowest)]


def _round_up(amount: int) -> int:
    return next(prize for prize in ROUND_PRIZES if prize >= amount)


def _check_request(pool: int, top: int, minimum: int, winners: int, tiers: int) -> None:
    """Refuse every request that has no table, and only those."""
    given = {"pool": pool, "top prize": top, "minimum prize": minimum}
    for name, value in (given | {"number of winners": winners, "number of tiers": tiers}).items():
        if value <= 0:
            raise Invalid("design_not_positive", f"The {name} must be more than 0.")
    if winners > MAX_WINNERS:
        raise TooLarge("design_too_large", f"A table can have at most {MAX_WINNERS:,} winners.")
    if max(given.values()) > MAX_AMOUNT:
        raise TooLarge("design_too_large", f"An amount can be at most {major_units(MAX_AMOUNT)}.")
    pool_text, top_text, minimum_text = map(major_units, given.values())
    if top < minimum:
        raise Invalid(
            "design_top_below_minimum",
            f"The top prize of {top_text} is below the minimum prize of {minimum_text}.",
        )
    if pool < (needed := top + (winners - 1) * minimum):
        raise Invalid(
            "design_pool_too_small",
            f"The pool of {pool_text} is too small: a top prize of {top_text} and "
            f"{winners - 1} more of at least {minimum_text} need {major_units(needed)}.",
        )
    if pool > winners * top:
        raise Invalid(
            "design_pool_too_large",
            f"The pool of {pool_text} is too large: with a top prize of {top_text}, "
            f"{winners} winners can take at most {major_units(winners * top)}.",
        )
    if winners == 1:
        return
    if pool < winners * (lowest := _round_up(minimum)):
        raise Invalid(
            "design_pool_too_small",
            f"The pool of {pool_text} is too small for round prizes: the lowest round prize from "
            f"{minimum_text} up is {major_units(lowest)}, so {winners} winners need "
            f"{major_units(winners * lowest)}.",
        )
    if tiers == 1 and (pool % winners or pool // winners not in ROUND_PRIZES):
        raise Invalid(
            "design_too_few_tiers",
            f"One tier pays everyone the same, and {pool_text} among {winners} winners is not a "
            "round prize each. Allow at least 2 tiers.",
        )
