"""The geometry of a chart of an entry's rank. First place is at the top."""

from collections.abc import Sequence
from typing import NamedTuple

from matchday.live.standings import Moment

LEFT, RIGHT, TOP, BOTTOM = 58, 350, 12, 128  # Within a view box of 360 by 140.


class RankChart(NamedTuple):
    line: str  # SVG points.
    area: str
    end: tuple[float, float]
    ticks: list[tuple[float, int]]  # A height, and the rank there.
    best: int
    worst: int
    last: int


def rank_chart(moments: Sequence[Moment]) -> RankChart | None:
    """None until there are two moments to draw a line between."""
    if len(moments) < 2:
        return None
    ranks = [moment.rank for moment in moments]
    best, worst = min(ranks), max(ranks)
    first, span = moments[0].version, moments[-1].version - moments[0].version

    def height(rank: int) -> float:
        return round(TOP + (BOTTOM - TOP) * (rank - best) / max(worst - best, 1), 1)

    spots = [
        (round(LEFT + (RIGHT - LEFT) * (moment.version - first) / span, 1), height(moment.rank))
        for moment in moments
    ]
    line = " ".join(f"{x},{y}" for x, y in spots)
    ticks = [(height(rank), rank) for rank in sorted({best, (best + worst) // 2, worst})]
    area = f"{LEFT},{BOTTOM} {line} {RIGHT},{BOTTOM}"
    return RankChart(line, area, spots[-1], ticks, best, worst, ranks[-1])
