"""The ideal prizes of Musco, Sviridenko and Thaler (arXiv:1601.04203), and distances from them.

The floats here only steer the choice of a table. The prizes chosen are integers throughout.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

# The curve is held as flat steps: one per place at the top, and wider where it hardly falls.
CURVE_STEPS = 8192
# Past this exponent, second place is within a minor unit of the minimum for any first prize.
MAX_EXPONENT = 64.0
BISECTIONS = 50


@dataclass(frozen=True)
class Curve:
    """Sums over the places below each of `edges`. Summing from the bottom keeps them precise."""

    edges: Floats
    money: Floats
    squares: Floats

    def money_below(self, place: Integers) -> Floats:
        return np.interp(place, self.edges, self.money)

    def error_below(self, place: Integers, prize: Integers | int) -> Floats:
        """The summed squared distance from the curve, if every place below `place` won `prize`."""
        places = self.edges[-1] - place
        squares = np.interp(place, self.edges, self.squares)
        errors: Floats = (places * prize - 2 * self.money_below(place)) * prize + squares
        return errors

    def error(self, after: Integers, last: Integers, prize: Integers | int) -> Floats:
        """The same for the places from `after + 1` to `last`."""
        return self.error_below(after, prize) - self.error_below(last, prize)


def fit_curve(pool: int, top: int, minimum: int, winners: int) -> Curve:
    """Find the `a` at which `minimum + (top - minimum) / place**a` adds up to the pool."""
    edges = spaced_places(winners, CURVE_STEPS).astype(np.float64)
    widths = np.diff(edges)
    middles = edges[1:] - (widths - 1) / 2
    flatter, steeper = 0.0, MAX_EXPONENT
    for _ in range(BISECTIONS):
        exponent = (flatter + steeper) / 2
        prizes = minimum + (top - minimum) * middles**-exponent
        if (widths * prizes).sum() > pool:
            flatter = exponent
        else:
            steeper = exponent
    return Curve(edges, _sums_below(widths * prizes), _sums_below(widths * prizes**2))


def spaced_places(winners: int, steps: int) -> Integers:
    """From 0 to `winners` in at most `steps` steps, of one place at first and then ever wider."""
    places = [0]
    while (last := places[-1]) < winners:
        steps_left = steps + 1 - len(places)
        even_growth = round(last * (winners / max(last, 1)) ** (1 / steps_left))
        places.append(max(last + 1, even_growth))
    return np.array(places)


def _sums_below(values: Floats) -> Floats:
    return np.append(np.cumsum(values[::-1])[::-1], 0.0)
