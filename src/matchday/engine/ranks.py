"""Exact ranks and tie splitting, for one contest or for millions at once.

Contests are runs of rows: contest `c` holds rows `bounds[c]` to `bounds[c + 1]`. Within a contest,
rows are in order of seniority, earliest entry first.
"""

import numpy as np
from numpy.typing import NDArray

from matchday.engine.kernel import in_slices, kernel

Scores = NDArray[np.int32] | NDArray[np.int64]

# Up to this size, comparing every pair in vector registers beats any sort.
PAIRWISE_ENTRIES = 128
# Counting beats sorting while the range of scores is within this many times the entries.
COUNTING_SPREAD = 64
MAX_COUNTING_BINS = 1 << 24


def rank_contests(scores: Scores, bounds: NDArray[np.int64]) -> NDArray[np.int32]:
    """Give each row 1 + the number of rows of its contest that are strictly ahead."""
    ranks = np.empty(len(scores), np.int32)

    def rank_slice(start: int, stop: int) -> None:
        first, last = np.searchsorted(bounds[:-1], [start, stop])
        _rank_contests(scores, bounds[first : last + 1], ranks)

    in_slices(len(scores), rank_slice)
    return ranks


def rank(scores: Scores) -> NDArray[np.int32]:
    """Rank one contest: 1, 2, 2, 4."""
    return rank_contests(scores, np.array([0, len(scores)]))


def share_prizes(ranks: NDArray[np.int32], prizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Pay one contest, where `prizes[i]` is the prize of place `i + 1`."""
    one_table = np.zeros(1, np.int64)
    return share_contest_prizes(
        ranks, np.array([0, len(ranks)]), prizes, one_table, one_table + len(prizes)
    )


@kernel
def share_contest_prizes(
    ranks: NDArray[np.int32],
    bounds: NDArray[np.int64],
    prizes: NDArray[np.int64],
    table_starts: NDArray[np.int64],
    table_stops: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Pay every contest, where contest `c` offers `prizes[table_starts[c]:table_stops[c]]`."""
    won = np.zeros(len(ranks), np.int64)
    most_places = np.max(table_stops - table_starts) if len(table_starts) else 0
    tied = np.zeros(most_places, np.int64)
    shared = np.zeros(most_places, np.int64)
    served = np.zeros(most_places, np.int64)
    for contest in range(len(bounds) - 1):
        table = prizes[table_starts[contest] : table_stops[contest]]
        places = len(table)
        tied[:places] = 0
        served[:places] = 0
        for row in range(bounds[contest], bounds[contest + 1]):
            if ranks[row] <= places:
                tied[ranks[row] - 1] += 1
        for place in range(places):
            shared[place] = table[place : place + tied[place]].sum()
        for row in range(bounds[contest], bounds[contest + 1]):
            place = ranks[row] - 1
            if place < places:
                won[row] = tie_share(shared[place], tied[place], served[place])
                served[place] += 1
    return won


@kernel
def tie_share(shared: int, tied: int, earlier: int) -> int:
    """One of `tied` entries' part of `shared`. The earliest entries get the odd units."""
    return shared // tied + (earlier < shared % tied)


@kernel
def _rank_contests(scores: Scores, bounds: NDArray[np.int64], ranks: NDArray[np.int32]) -> None:
    for contest in range(len(bounds) - 1):
        own = scores[bounds[contest] : bounds[contest + 1]]
        out = ranks[bounds[contest] : bounds[contest + 1]]
        if len(own) <= PAIRWISE_ENTRIES:
            for row in range(len(own)):
                ahead = np.int32(1)
                for other in range(len(own)):
                    ahead = np.int32(ahead + (own[other] > own[row]))
                out[row] = ahead
            continue
        highest, lowest = own.max(), own.min()
        # In floats, because the distance between two int64 scores may not fit in an int64.
        if float(highest) - float(lowest) < min(COUNTING_SPREAD * len(own), MAX_COUNTING_BINS):
            rank_at = np.zeros(highest - lowest + 2, np.int32)
            rank_at[0] = 1
            for row in range(len(own)):
                rank_at[highest - own[row] + 1] += 1
            for below in range(1, len(rank_at)):
                rank_at[below] += rank_at[below - 1]
            for row in range(len(own)):
                out[row] = rank_at[highest - own[row]]
        else:
            out[:] = len(own) + 1 - np.searchsorted(np.sort(own), own, side="right")
