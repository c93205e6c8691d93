"""The geometry of the console's SVG plots. Floats here only place ink."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matchday.engine.design.curve import Curve, spaced_places
from matchday.engine.prizes import Tier

CURVE_POINTS = 80
MOST_TICKS = 8


class Tick(NamedTuple):
    value: int
    percent: float  # From the left, or from the top.


class PrizePlot(NamedTuple):
    """In a box of 100 by 100. Both axes are logarithmic, so the ideal is nearly a straight line."""

    steps: str
    ideal: str
    ranks: list[Tick]
    prizes: list[Tick]


def prize_plot(tiers: Sequence[Tier], ideal: Curve | None = None) -> PrizePlot:
    end = tiers[-1].to_rank + 1
    low, high = tiers[-1].prize / 2, tiers[0].prize * 1.5

    def across(rank: float) -> float:
        return round(100 * math.log(rank) / math.log(end), 2)

    def down(prize: float) -> float:
        return round(100 * math.log(high / min(max(prize, low), high)) / math.log(high / low), 2)

    corners = [
        f"{across(rank)},{down(tier.prize)}"
        for tier in tiers
        for rank in (tier.from_rank, tier.to_rank + 1)
    ]
    curve = []
    if ideal:
        places = spaced_places(end - 1, CURVE_POINTS)[1:]
        amounts = ideal.money_below(places - 1) - ideal.money_below(places)
        middles = np.sqrt(places * (places + 1.0))
        curve = [f"{across(x)},{down(y)}" for x, y in zip(middles, amounts, strict=True)]
    return PrizePlot(
        " ".join(corners),
        " ".join(curve),
        [Tick(rank, across(rank)) for rank in _round_numbers(1, end - 1)],
        [Tick(prize, down(prize)) for prize in _round_numbers(low, high)],
    )


def sparkline(values: Sequence[float]) -> str:
    """The points of a line in a box of 100 by 100, with zero at the bottom."""
    if len(values) < 2:
        return ""
    top, step = max(values) or 1, 100 / (len(values) - 1)
    return " ".join(f"{at * step:.1f},{95 - 90 * each / top:.1f}" for at, each in enumerate(values))


def _round_numbers(low: float, high: float) -> list[int]:
    for leads in ((1, 2, 5), (1,)):
        every = (lead * 10**zeros for zeros in range(17) for lead in leads)
        if len(found := [each for each in every if low <= each <= high]) <= MOST_TICKS:
            break
    return found[:: math.ceil(len(found) / MOST_TICKS) or 1]
