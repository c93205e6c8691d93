"""Live ranks for large contests: one pass per ball gives a histogram and the top entries.

Far fewer sets of players are picked than lineups, which also say who has the armbands. So a ball
scores each set and each pair of armband holders once, and a lineup's score is the sum of the two.
A contest's entries are grouped by lineup and sorted by set, which keeps the pass sequential.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from matchday.engine.errors import Invalid
from matchday.engine.field import Field, Lineups, distinct_rows
from matchday.engine.kernel import in_slices, kernel
from matchday.engine.ranks import Scores
from matchday.engine.scores import score_lineups

LARGE_ENTRIES = 50_000  # A smaller contest is ranked when it is read, in about a millisecond.
TOP_ENTRIES = 100
MAX_GROUP = 255  # So that a group's size is one byte. A larger group is split.
MAX_BINS = 1 << 28
LAST_ROW = (1 << 31) - 1


class Histogram(NamedTuple):
    scores: NDArray[np.int64]  # Those that some entry has, highest first.
    ahead: NDArray[np.int64]  # The entries ahead of each score and, last, all of them.
    top_rows: NDArray[np.int64]  # In listing order: by score, then earliest first.

    def places(self, scores: Scores) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The rank of each of these entries' scores, and how many entries share it."""
        bins = len(self.scores) - 1 - self.scores[::-1].searchsorted(scores)
        return self.ahead[bins] + 1, self.ahead[bins + 1] - self.ahead[bins]


@dataclass(frozen=True)
class Index:
    """What a field's large contests need for the pass. It is derived, and never stored."""

    contests: list[int]
    bounds: list[int]  # Each contest's groups.
    sets: Lineups
    group_sets: NDArray[np.uint32]
    group_armbands: NDArray[np.uint16]  # The captain times the number of players, plus the vice.
    group_sizes: NDArray[np.uint8]
    group_starts: NDArray[np.uint32]  # Into `rows`.
    rows: NDArray[np.int32]  # The field's rows, group by group, earliest first.


def build_index(field: Field, large_entries: int = LARGE_ENTRIES) -> Index:
    contests = np.flatnonzero(field.sizes >= large_entries).tolist()
    lineups = field.lineups if contests else field.lineups[:0]
    sets, lineup_sets = distinct_rows(np.sort(lineups, axis=1))
    armbands = lineups[:, 0].astype(np.uint16) * len(field.header.players) + lineups[:, 1]
    by_set = np.argsort(lineup_sets.astype(np.int64) << 16 | armbands)
    positions = np.empty(len(by_set), np.int32)
    positions[by_set] = np.arange(len(by_set))

    rows = np.empty(field.sizes[contests].sum(), np.int32)
    starts, bounds, filled = [np.empty(0, np.uint32)], [0], 0
    for contest in contests:
        own = field.rows_of(contest)
        keys = _sort_keys(field.entry_lineups, positions, own.start, own.stop)
        keys.sort()
        starts.append(_group(keys, rows, filled))
        bounds.append(bounds[-1] + len(starts[-1]))
        filled += len(keys)
    group_starts = np.concatenate(starts)
    group_lineups = field.entry_lineups[rows[group_starts]]
    return Index(
        contests,
        bounds,
        sets,
        lineup_sets[group_lineups].view(np.uint32),
        armbands[group_lineups],
        np.diff(group_starts, append=np.uint32(filled)).astype(np.uint8),
        group_starts,
        rows,
    )


def tally(index: Index, worth: Scores) -> dict[int, Histogram]:
    """Make every large contest's histogram, by its place in the field."""
    if not index.contests:
        return {}
    plain = worth[-1]
    set_scores = score_lineups(index.sets, np.tile(plain, (len(worth), 1)))
    armband_scores = np.add.outer(worth[0] - plain, worth[1] - plain).ravel()
    # Bins count up from the lowest possible score, which may be negative.
    lowest = int(set_scores.min()) + int(armband_scores.min())
    bins = int(set_scores.max()) + int(armband_scores.max()) - lowest + 1
    if bins > MAX_BINS:
        raise Invalid(
            "scores_too_spread", "These points and multipliers are too fine to rank live."
        )
    set_bins = (set_scores - set_scores.min()).astype(np.uint32)
    armband_bins = (armband_scores - armband_scores.min()).astype(np.uint32)

    def tally_slice(
        start: int, stop: int
    ) -> list[tuple[int, NDArray[np.uint32], NDArray[np.int64]]]:
        parts = []
        for contest, first, last in zip(
            index.contests, index.bounds, index.bounds[1:], strict=False
        ):
            if (groups := slice(max(first, start), min(last, stop))).start < groups.stop:
                counts = np.zeros(bins, np.uint32)
                top = _tally(
                    index.group_sets[groups],
                    index.group_armbands[groups],
                    index.group_sizes[groups],
                    index.group_starts[groups],
                    index.rows,
                    set_bins,
                    armband_bins,
                    counts,
                )
                parts.append((contest, counts, top))
        return parts

    merged: dict[int, tuple[NDArray[np.uint32], NDArray[np.int64]]] = {}
    for parts in in_slices(index.bounds[-1], tally_slice):
        for contest, counts, top in parts:
            if contest in merged:  # Histograms add, however the groups were divided.
                counts, top = counts + merged[contest][0], np.append(top, merged[contest][1])
            merged[contest] = (counts, top)
    return {contest: _finish(*parts, lowest) for contest, parts in merged.items()}


def listing(
    histogram: Histogram, entry_lineups: NDArray[np.int32], scores: Scores, start: int, stop: int
) -> NDArray[np.int64]:
    """Find the entries listed from `start` up to `stop`, as offsets into a contest's rows."""
    stop = min(stop, len(entry_lineups))
    if start >= stop:
        return np.empty(0, np.int64)
    first, last = histogram.ahead.searchsorted([start, stop - 1], "right") - 1
    wanted, ahead = histogram.scores[first : last + 1], histogram.ahead[first : last + 1]
    return _list(entry_lineups, scores, wanted[::-1].copy(), ahead[::-1] - start, stop - start)


def _finish(counts: NDArray[np.uint32], top: NDArray[np.int64], lowest: int) -> Histogram:
    bins = np.flatnonzero(counts)[::-1]
    best = np.sort(top)[::-1][:TOP_ENTRIES]
    ahead = np.append(0, np.cumsum(counts[bins], dtype=np.int64))
    return Histogram(bins + lowest, ahead, LAST_ROW - (best & LAST_ROW))


@kernel
def _sort_keys(
    entry_lineups: NDArray[np.int32], positions: NDArray[np.int32], start: int, stop: int
) -> NDArray[np.int64]:
    keys = np.empty(stop - start, np.int64)
    for row in range(start, stop):
        keys[row - start] = np.int64(positions[entry_lineups[row]]) << 32 | row
    return keys


@kernel
def _group(keys: NDArray[np.int64], rows: NDArray[np.int32], filled: int) -> NDArray[np.uint32]:
    starts = np.empty(len(keys), np.uint32)
    groups, size = 0, MAX_GROUP
    for place in range(len(keys)):
        if size == MAX_GROUP or keys[place] >> 32 != keys[place - 1] >> 32:
            starts[groups] = filled + place
            groups, size = groups + 1, 0
        rows[filled + place] = keys[place] & LAST_ROW
        size += 1
    return starts[:groups].copy()


@kernel
def _tally(
    sets: NDArray[np.uint32],
    armbands: NDArray[np.uint16],
    sizes: NDArray[np.uint8],
    starts: NDArray[np.uint32],
    rows: NDArray[np.int32],
    set_bins: NDArray[np.uint32],
    armband_bins: NDArray[np.uint32],
    counts: NDArray[np.uint32],
) -> NDArray[np.int64]:
    """Add groups to `counts`, and return keys, larger for better, that include the top entries."""
    best = np.full(TOP_ENTRIES, -1, np.int64)  # Worst first.
    cutoff = np.uint64(0)
    for group in range(len(sets)):
        score = np.uint64(set_bins[sets[group]]) + np.uint64(armband_bins[armbands[group]])
        counts[score] += sizes[group]
        if score >= cutoff:
            for member in range(starts[group], starts[group] + sizes[group]):
                key = np.int64(score) << 32 | (LAST_ROW - rows[member])
                if key < best[0]:
                    break
                place = 1
                while place < TOP_ENTRIES and best[place] < key:
                    best[place - 1] = best[place]
                    place += 1
                best[place - 1] = key
            cutoff = np.uint64(max(best[0], 0) >> 32)
    return best[best >= 0]


@kernel
def _list(
    entry_lineups: NDArray[np.int32],
    scores: Scores,
    wanted: NDArray[np.int64],
    next_places: NDArray[np.int64],
    length: int,
) -> NDArray[np.int64]:
    listed = np.empty(length, np.int64)
    found, lowest, highest = 0, wanted[0], wanted[-1]
    for offset in range(len(entry_lineups)):
        score = scores[entry_lineups[offset]]
        if np.uint64(score - lowest) <= np.uint64(highest - lowest):
            tie = np.searchsorted(wanted, score)
            if 0 <= next_places[tie] < length:
                listed[next_places[tie]] = offset
                found += 1
                if found == length:
                    break
            next_places[tie] += 1
    return listed
