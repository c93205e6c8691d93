"""A field: a match's entries, frozen, with their teams reduced to distinct lineups."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.engine.kernel import kernel
from matchday.engine.rules import RuleSet
from matchday.engine.terms import Terms

Lineups = NDArray[np.uint8]  # A row per lineup.


class FieldPlayer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    name: str
    role: str


class Header(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All that is needed to settle the field, but for what happens in the match."""

    match_id: int
    rule_set: RuleSet
    players: list[FieldPlayer]
    terms: dict[int, Terms]  # By template.


@dataclass(frozen=True, eq=False)
class Contests:
    """Contests are in order of template and number. Contest `c` holds the rows from `bounds[c]` up
    to `bounds[c + 1]`, earliest entry first.
    """

    header: Header
    templates: NDArray[np.int64]  # Per contest.
    numbers: NDArray[np.int32]
    bounds: NDArray[np.int64]

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    @cached_property
    def runs(self) -> NDArray[np.bool_]:
        """Per contest: whether it has enough entries to run."""
        return self.sizes >= self.per_contest(lambda terms: terms.entries_needed)

    def per_contest(self, value: Callable[[Terms], int]) -> NDArray[np.int64]:
        templates = sorted(self.header.terms)
        values = np.array([value(self.header.terms[each]) for each in templates], np.int64)
        return values[np.searchsorted(templates, self.templates)]

    def terms_of(self, contest: int) -> Terms:
        return self.header.terms[int(self.templates[contest])]

    def rows_of(self, contest: int) -> slice:
        return slice(int(self.bounds[contest]), int(self.bounds[contest + 1]))

    def contest_of(self, row: int) -> int:
        return int(self.bounds.searchsorted(row, "right")) - 1

    def find(self, template_id: int, number: int) -> int | None:
        first, last = self.templates.searchsorted([template_id, template_id + 1]).tolist()
        contest: int = bisect_left(self.numbers, number, first, last)
        return contest if contest < last and self.numbers[contest] == number else None


@dataclass(frozen=True, eq=False)
class Partition:
    """A run of a field's rows, with all that is needed to score them.

    Its first and last contests may be split: they have rows in other partitions too.
    """

    contests: Contests  # Those with a row here, each at its full size.
    first_contest: int  # In the field.
    first_row: int
    entry_lineups: NDArray[np.int32]
    lineups: Lineups

    @cached_property
    def bounds(self) -> NDArray[np.int64]:
        """Of each contest's rows here, counting from the first row."""
        return np.clip(self.contests.bounds - self.first_row, 0, len(self.entry_lineups))

    @cached_property
    def is_split(self) -> NDArray[np.bool_]:
        return np.diff(self.bounds) < self.contests.sizes

    def rows_of(self, contest: int) -> slice:
        return slice(int(self.bounds[contest]), int(self.bounds[contest + 1]))

    def __sizeof__(self) -> int:
        """A scheduler asks, to judge whether a task should move or its data."""
        return self.entry_lineups.nbytes + self.lineups.nbytes


@dataclass(frozen=True, eq=False)
class Field(Contests):
    entry_ids: NDArray[np.int64]  # Per row.
    entry_lineups: NDArray[np.int32]
    lineups: Lineups

    @property
    def whole(self) -> Partition:
        """One process takes the field as a single partition, which its kernels slice by thread."""
        return Partition(self, 0, 0, self.entry_lineups, self.lineups)


def cut(
    contests: Contests, first_row: int, entry_lineups: NDArray[np.int32], lineups: Lineups
) -> Partition:
    """The partition of these rows. It shares no memory with the field, and keeps only the lineups
    that it uses.
    """
    first = contests.contest_of(first_row)
    last = contests.contest_of(first_row + len(entry_lineups) - 1) + 1
    own = Contests(
        contests.header,
        contests.templates[first:last].copy(),
        contests.numbers[first:last].copy(),
        contests.bounds[first : last + 1].copy(),
    )
    is_used = np.zeros(len(lineups), np.bool_)
    is_used[entry_lineups] = True
    renumbered = np.cumsum(is_used, dtype=np.int32) - np.int32(1)
    return Partition(own, first, first_row, renumbered[entry_lineups], lineups[is_used])


def partition_rows(rows: int, size: int) -> list[range]:
    """The fewest partitions of at most this size, as even as they can be."""
    count = -(-rows // size)
    return [range(rows * each // count, rows * (each + 1) // count) for each in range(count)]


@dataclass(frozen=True, eq=False)
class Owners:
    """Whose each row is. This part of a field is never published."""

    user_ids: NDArray[np.int64]
    teams: NDArray[np.int16]
    by_user: NDArray[np.int32]  # The rows, in order of user.

    def rows_of(self, user_id: int) -> NDArray[np.int32]:
        first = bisect_left(self.by_user, user_id, key=self.user_ids.__getitem__)
        last = bisect_right(self.by_user, user_id, first, key=self.user_ids.__getitem__)
        return self.by_user[first:last]


@dataclass(frozen=True)
class Entries:
    """A match's entries in any order, as columns."""

    ids: NDArray[np.int64]
    user_ids: NDArray[np.int64]
    teams: NDArray[np.int16]
    templates: NDArray[np.int64]
    numbers: NDArray[np.int32]
    joined_at: NDArray[np.int64]
    picks: NDArray[np.int64]  # The entry's row in the lineups given beside these.


def join_entries(parts: Sequence[tuple[Entries, Lineups]]) -> tuple[Entries, Lineups]:
    """Put together entries that were read apart, each with lineups of their own."""
    firsts = np.cumsum([0, *(len(lineups) for _, lineups in parts)])
    columns = [
        vars(entries) | {"picks": entries.picks + first}
        for (entries, _), first in zip(parts, firsts, strict=False)
    ]
    joined = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
    return Entries(**joined), np.concatenate([lineups for _, lineups in parts])


def build_field(header: Header, entries: Entries, picks: Lineups) -> tuple[Field, Owners]:
    """The same entries give the same field, byte for byte, in whatever order they come."""
    order = np.lexsort((entries.ids, entries.joined_at))
    templates = np.array(sorted(header.terms), np.int64)
    contest_keys = np.searchsorted(templates, entries.templates) << 32 | entries.numbers
    order = order[np.argsort(contest_keys[order], kind="stable")]
    starts = np.flatnonzero(np.diff(contest_keys[order], prepend=-1))
    lineups, entry_lineups = distinct_rows(picks[entries.picks[order]])
    field = Field(
        header,
        entries.templates[order[starts]],
        entries.numbers[order[starts]],
        np.append(starts, len(order)),
        entries.ids[order],
        entry_lineups,
        lineups,
    )
    user_ids = entries.user_ids[order]
    by_user = np.argsort(user_ids, kind="stable").astype(np.int32)
    return field, Owners(user_ids, entries.teams[order], by_user)


@kernel
def distinct_rows(rows: Lineups) -> tuple[Lineups, NDArray[np.int32]]:
    """Return the distinct rows in order of first appearance, and which of them each row is.

    The hash only says where to look. Rows are told apart by comparing every byte.
    """
    count, width = rows.shape
    bits = 4
    while 1 << bits < count + count // 2:
        bits += 1
    slots = np.full(1 << bits, -1, np.int32)
    distinct = np.empty((count, width), np.uint8)
    ids = np.empty(count, np.int32)
    found = 0
    for row in range(count):
        mixed = np.uint64(0)
        for place in range(width):
            mixed = (mixed + np.uint64(rows[row, place]) + np.uint64(1)) * np.uint64(
                0x9E3779B97F4A7C15
            )
        slot = np.int64(mixed >> np.uint64(64 - bits))
        while slots[slot] >= 0:
            place = 0
            while place < width and distinct[slots[slot], place] == rows[row, place]:
                place += 1
            if place == width:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = found
            for place in range(width):
                distinct[found, place] = rows[row, place]
            found += 1
        ids[row] = slots[slot]
    return distinct[:found].copy(), ids
