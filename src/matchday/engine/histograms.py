"""Live ranks for large contests: one pass per ball gives a histogram and the top entries.

A ball scores each set of players and each pair of armband holders once. A lineup's score is the
sum of the two, and a rank is a prefix sum of the histogram.
"""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from matchday.engine.errors import Invalid
from matchday.engine.groups import (
    ARMBANDS_MASK,
    FIRST_GROUP,
    FIRST_ROW,
    FIRST_SET,
    LAST_ROW,
    MAX_SIZE,
    SET_SHIFT,
    SIZE_SHIFT,
    STRETCH_GROUPS,
    Index,
)
from matchday.engine.kernel import in_slices, kernel
from matchday.engine.ranks import Scores
from matchday.engine.scores import score_lineups

TOP_ENTRIES = 100
MAX_BINS = 1 << 28

Bins = NDArray[np.uint32]
# The entries in each bin, and keys for the top entries: the bin, then earliness. Larger is better.
Tally = tuple[NDArray[np.uint32], NDArray[np.int64]]


class Histogram(NamedTuple):
    scores: NDArray[np.int64]  # Those that some entry has, highest first.
    ahead: NDArray[np.int64]  # The entries ahead of each score and, last, all of them.
    top_rows: NDArray[np.int64]  # In listing order: by score, then earliest first.

    def places(self, scores: Scores) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The rank of each of these entries' scores, and how many entries share it."""
        bins = len(self.scores) - 1 - self.scores[::-1].searchsorted(scores)
        return self.ahead[bins] + 1, self.ahead[bins + 1] - self.ahead[bins]

    @property
    def counts(self) -> NDArray[np.int64]:
        return self.ahead[1:] - self.ahead[:-1]

    @property
    def top_scores(self) -> NDArray[np.int64]:
        return self.scores[self.ahead.searchsorted(np.arange(len(self.top_rows)), "right") - 1]


def count_scores(scores: Scores) -> Histogram:
    """A histogram that lists no rows."""
    distinct, counts = np.unique(scores, return_counts=True)
    ahead = np.append(0, np.cumsum(counts[::-1]))
    return Histogram(distinct[::-1].astype(np.int64), ahead, np.empty(0, np.int64))


def merge(parts: Iterable[Mapping[int, Histogram]]) -> dict[int, Histogram]:
    """Histograms add, however a contest's entries were divided among threads or machines."""
    pieces: dict[int, list[Histogram]] = {}
    for part in parts:
        for contest, histogram in part.items():
            pieces.setdefault(contest, []).append(histogram)
    return {contest: own[0] if len(own) == 1 else _sum(own) for contest, own in pieces.items()}


def tally(index: Index, worth: Scores) -> dict[int, Histogram]:
    """Make every large contest's histogram, by its place in the field."""
    if not index.contests:
        return {}
    plain = worth[-1]
    everywhere = np.tile(plain, (len(worth), 1))
    parts = [
        score_lineups(index.lower_halves, everywhere),
        score_lineups(index.upper_halves, everywhere),
        np.add.outer(worth[0] - plain, worth[1] - plain).ravel(),
    ]
    # Bins count up from the lowest possible score, which may be negative.
    lowest = sum(int(part.min()) for part in parts)
    bins = sum(int(part.max()) for part in parts) - lowest + 1
    if bins > MAX_BINS:
        raise Invalid(
            "scores_too_spread", "These points and multipliers are too fine to rank live."
        )
    lowers, uppers, armbands = ((part - part.min()).astype(np.uint32) for part in parts)
    sets: Bins = np.empty(len(index.set_lowers), np.min_scalar_type(max(bins, 256)))
    in_slices(
        len(sets),
        lambda a, b: _add(lowers, index.set_lowers[a:b], uppers, index.set_uppers[a:b], sets[a:b]),
    )

    def tally_slice(start: int, stop: int) -> dict[int, Histogram]:
        tallies = {}
        for contest, (first, last) in zip(index.contests, pairwise(index.bounds), strict=True):
            first, last = max(first, start // STRETCH_GROUPS), min(last, stop // STRETCH_GROUPS)
            if first < last:
                own = index.stretches[first : last + 1]
                counts, top = _tally(own, index.groups, index.rows, sets, armbands, bins)
                tallies[contest] = Histogram(*_finish(counts, top, lowest))
        return tallies

    return merge(in_slices(index.bounds[-1] * STRETCH_GROUPS, tally_slice))


def _sum(pieces: list[Histogram]) -> Histogram:
    columns = ((each.scores, each.counts, each.top_rows, each.top_scores) for each in pieces)
    scores, counts, top_rows, top_scores = map(np.concatenate, zip(*columns, strict=True))
    order = np.argsort(-scores, kind="stable")  # The quickest way to merge sorted runs.
    scores, behind = scores[order], np.cumsum(counts[order])
    is_last = np.append(scores[:-1] != scores[1:], True)
    best = np.lexsort((top_rows, -top_scores))[:TOP_ENTRIES]
    return Histogram(scores[is_last], np.append(0, behind[is_last]), top_rows[best])


@kernel
def _finish(
    counts: NDArray[np.uint32], top: NDArray[np.int64], lowest: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    bins = np.flatnonzero(counts)[::-1]
    ahead = np.zeros(len(bins) + 1, np.int64)
    for place in range(len(bins)):
        ahead[place + 1] = ahead[place] + counts[bins[place]]
    return bins + lowest, ahead, LAST_ROW - (top[::-1] & LAST_ROW)


@kernel
def _add(lowers: Bins, set_lowers: Bins, uppers: Bins, set_uppers: Bins, sets: Bins) -> None:
    for row in range(len(sets)):
        sets[row] = lowers[set_lowers[row]] + uppers[set_uppers[row]]


@kernel
def _tally(
    stretches: NDArray[np.int64],
    groups: NDArray[np.uint32],
    rows: NDArray[np.int32],
    sets: Bins,
    armbands: Bins,
    bins: int,
) -> Tally:
    # Unsigned indexes spare each look-up a test for being negative.
    def bin_of(first_set: np.uint64, group: np.uint32) -> np.uint64:
        own_set = sets[first_set + np.uint64(group >> SET_SHIFT)]
        return np.uint64(own_set) + np.uint64(armbands[np.uint64(group & ARMBANDS_MASK)])

    counts = np.zeros(bins, np.uint32)
    peaks = np.empty(len(stretches) - 1, np.int64)
    for number in range(len(peaks)):
        first_set, peak = np.uint64(stretches[number, FIRST_SET]), np.uint64(0)
        own = groups[stretches[number, FIRST_GROUP] : stretches[number + 1, FIRST_GROUP]]
        for place in range(len(own)):
            score = bin_of(first_set, own[place])
            counts[score] += own[place] >> SIZE_SHIFT & MAX_SIZE
            peak = max(peak, score)
        peaks[number] = peak

    # The top entries are in the few stretches that reach the score of the last of them.
    cutoff, above = bins, 0
    while cutoff > 0 and above < TOP_ENTRIES:
        cutoff -= 1
        above += counts[cutoff]
    best = np.full(TOP_ENTRIES, -1, np.int64)  # Worst first.
    for number in range(len(peaks)):
        if peaks[number] >= cutoff:
            first_set, row = np.uint64(stretches[number, FIRST_SET]), stretches[number, FIRST_ROW]
            for place in range(stretches[number, FIRST_GROUP], stretches[number + 1, FIRST_GROUP]):
                score, size = (
                    bin_of(first_set, groups[place]),
                    groups[place] >> SIZE_SHIFT & MAX_SIZE,
                )
                if score >= np.uint64(cutoff):
                    _offer(best, score, rows, row, size)
                row += size
    return counts, best[best >= 0]


@kernel
def _offer(
    best: NDArray[np.int64], score: np.uint64, rows: NDArray[np.int32], start: int, size: int
) -> None:
    for member in range(start, start + size):
        key = np.int64(score) << 32 | (LAST_ROW - rows[member])
        if key < best[0]:
            return
        place = 1
        while place < TOP_ENTRIES and best[place] < key:
            best[place - 1] = best[place]
            place += 1
        best[place - 1] = key
