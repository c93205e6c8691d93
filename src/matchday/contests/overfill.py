"""Counting a match's entries, and finding a place for those beyond a contest's size.

A contest is overfilled only when its counters missed entries, as when they were rebuilt while a
shard was down.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.contests import entries, outcomes
from matchday.contests.spots import Book, Spots, new_token
from matchday.contests.templates import ContestId, Template
from matchday.infra import outbox
from matchday.infra.database import Connection, Database
from matchday.infra.statements import read, write


class Counts(NamedTuple):
    """Columns, with a row for each contest and each shard that has entries in it."""

    template_ids: NDArray[np.int64]
    numbers: NDArray[np.int64]
    sizes: NDArray[np.int64]

    def by_template(self) -> dict[int, int]:
        template_ids, which = np.unique(self.template_ids, return_inverse=True)
        totals = np.bincount(which, self.sizes).astype(np.int64)
        return dict(zip(template_ids.tolist(), totals.tolist(), strict=True))


class _Grid(NamedTuple):
    """Every contest opened, empty ones too. Template `t` has `starts[t]` to `starts[t + 1]`."""

    template_ids: NDArray[np.int64]
    starts: NDArray[np.int64]
    numbers: NDArray[np.int64]  # Per contest, as are the rest.
    sizes: NDArray[np.int64]
    spots: NDArray[np.int64]


class Move(msgspec.Struct):
    entry_id: int
    user_id: int
    team: int
    template_id: int
    origin: int
    destination: int | None = None  # None refunds the entry.


async def count(shards: Sequence[Connection], match_id: int) -> Counts:
    query = """
        SELECT array_agg(template_id), array_agg(contest), array_agg(count) FROM (
            SELECT template_id, contest, count(*) FROM entries
            WHERE match_id = $1 AND has_spot GROUP BY 1, 2
        ) counted HAVING count(*) > 0
    """
    # Every count ends before one's failure is raised, so that no connection is left busy.
    counting = [asyncio.ensure_future(shard.fetch(query, match_id)) for shard in shards]
    await asyncio.gather(*counting, return_exceptions=True)
    found = [each.result() for each in counting]
    parts = [np.array(tuple(row), np.int64) for rows in found for row in rows]
    return Counts(*np.hstack([np.empty((3, 0), np.int64), *parts]))


async def count_unlocked(shards: Sequence[Database], match_id: int) -> Counts:
    """For a caller who holds no connections. If one shard is down, none is made to count."""
    async with AsyncExitStack() as stack:
        return await count(
            [await stack.enter_async_context(s.connection()) for s in shards], match_id
        )


def at_least(counts: Counts, kept: Mapping[int, Book], templates: Mapping[int, Template]) -> Counts:
    """Each contest's size by the rows or by the counters, whichever is greater."""
    sizes: Counter[tuple[int, int]] = Counter()
    for template_id, number, size in zip(*(column.tolist() for column in counts), strict=True):
        sizes[template_id, number] += size
    for template_id, book in kept.items():
        spots, room = templates[template_id].offer.terms.spots, dict(book.room)
        for number in range(1, book.opened + 1):
            sizes[template_id, number] = max(
                sizes[template_id, number], spots - room.get(number, 0)
            )
    rows = [(*contest, size) for contest, size in sizes.items()]
    return Counts(*np.array(rows, np.int64).reshape(-1, 3).T)


def books(
    counts: Counts, templates: Mapping[int, Template], cancelled: Sequence[ContestId]
) -> dict[int, Book]:
    """The counters as they will stand once the excess has been taken out."""
    barred = np.array([(*contest, 0) for contest in cancelled], np.int64).reshape(-1, 3).T
    grid = _lay_out(Counts(*np.hstack([counts, barred])), templates)
    taken = np.minimum(grid.sizes, grid.spots)
    free = grid.spots - taken
    free[grid.starts[grid.template_ids.searchsorted(barred[0])] + barred[1] - 1] = 0
    with_room = np.flatnonzero(free)
    room = list(zip(grid.numbers[with_room].tolist(), free[with_room].tolist(), strict=True))
    return {
        template_id: Book(total, opened, room[first:last])
        for template_id, total, opened, (first, last) in zip(
            grid.template_ids.tolist(),
            np.diff(np.append(0, taken.cumsum())[grid.starts]).tolist(),
            np.diff(grid.starts).tolist(),
            pairwise(with_room.searchsorted(grid.starts).tolist()),
            strict=True,
        )
    }


def excess(counts: Counts, templates: Mapping[int, Template]) -> dict[ContestId, int]:
    grid = _lay_out(counts, templates)
    over = np.flatnonzero(grid.sizes > grid.spots)
    template_ids = grid.template_ids[grid.starts.searchsorted(over, "right") - 1]
    contests = map(ContestId, template_ids.tolist(), grid.numbers[over].tolist())
    return dict(zip(contests, (grid.sizes - grid.spots)[over].tolist(), strict=True))


def _lay_out(counts: Counts, templates: Mapping[int, Template]) -> _Grid:
    template_ids, which = np.unique(counts.template_ids, return_inverse=True)
    opened = np.zeros(len(template_ids), np.int64)
    np.maximum.at(opened, which, counts.numbers)
    starts = np.append(0, opened.cumsum())
    sizes = np.zeros(starts[-1], np.int64)
    np.add.at(sizes, starts[which] + counts.numbers - 1, counts.sizes)
    spots = np.array(
        [templates[each].offer.terms.spots for each in template_ids.tolist()], np.int64
    )
    numbers = np.arange(starts[-1]) - np.repeat(starts[:-1], opened) + 1
    return _Grid(template_ids, starts, numbers, sizes, np.repeat(spots, opened))


async def plan_moves(
    shards: Sequence[Connection],
    match_id: int,
    over: Mapping[ContestId, int],
    templates: Mapping[int, Template],
    spots: Spots,
    epoch: int,
) -> list[Move]:
    """The latest entries leave, and claim spots as a new join would, so every cap holds."""
    moves = await _latest(shards, match_id, over)
    held: dict[int, list[int]] = {}
    for shard in shards:
        (found,) = await read(shard, entries.held_by(match_id, [*{move.user_id for move in moves}]))
        held |= entries.holdings(found)
    for move in moves:
        template = {move.template_id: templates[move.template_id]}
        claim = ([(move.template_id, move.team)], held[move.user_id])
        ((contest, *_),) = await spots.claim(epoch, new_token(), template, [claim])
        if contest > 0:
            move.destination = contest
            held[move.user_id] += [move.template_id, contest, move.team]
    return moves


async def apply_moves(connection: Connection, match_id: int, moves: Sequence[Move]) -> None:
    """Apply one shard's moves. Applying them again changes nothing."""
    if leaving := [(move.user_id, move.entry_id) for move in moves if move.destination is None]:
        user_ids, entry_ids = zip(*leaving, strict=True)
        await outcomes.give_up_spots(connection, match_id, "overfilled", user_ids, entry_ids)
    for move in moves:
        if move.destination is not None and await connection.fetchval(
            """
            UPDATE entries SET contest = $5, moved_from = coalesce(moved_from, $4)
            WHERE match_id = $1 AND user_id = $2 AND id = $3 AND contest = $4 RETURNING true
            """,
            match_id,
            move.user_id,
            move.entry_id,
            move.origin,
            move.destination,
        ):
            event = outbox.publishing(
                "entry.moved", match_id=match_id, **msgspec.structs.asdict(move)
            )
            await write(connection, event)


async def _latest(
    shards: Sequence[Connection], match_id: int, over: Mapping[ContestId, int]
) -> list[Move]:
    candidates = []
    for shard in shards:
        candidates += await shard.fetch(
            """
            SELECT joined_at, id, user_id, team, template_id, contest FROM (
                SELECT *, row_number() OVER (
                    PARTITION BY template_id, contest ORDER BY joined_at DESC, id DESC
                ) AS lateness
                FROM entries
                WHERE match_id = $1 AND has_spot AND (
                    (template_id, contest) IN (SELECT unnest($2::bigint[]), unnest($3::integer[]))
                ) IS TRUE
            ) ordered WHERE lateness <= $4
            """,
            match_id,
            *zip(*over, strict=True),
            max(over.values()),
        )
    left, moves = dict(over), []
    for row in sorted(candidates, reverse=True):
        move = Move(*row[1:])
        if left[contest := ContestId(move.template_id, move.origin)]:
            left[contest] -= 1
            moves.append(move)
    return moves
