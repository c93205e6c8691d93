"""Counting a match's entries, and finding a place for those beyond a contest's size.

A contest is overfilled only when Valkey has lost claims, as when a replica is promoted.
"""

import asyncio
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.contests import entries, outcomes
from matchday.contests.spots import Book, Spots, new_token
from matchday.contests.templates import ContestId, Template
from matchday.infra import outbox
from matchday.infra.database import Connection
from matchday.infra.statements import read, write

Counts = dict[int, NDArray[np.int64]]  # By template: the entries of each contest, by its number.


class Move(msgspec.Struct):
    entry_id: int
    user_id: int
    team: int
    template_id: int
    origin: int
    destination: int | None = None  # None refunds the entry.


async def count(shards: Sequence[Connection], match_id: int) -> Counts:
    found = await asyncio.gather(*(entries.count_by_contest(each, match_id) for each in shards))
    counts = {}
    for template_id in {template_id for shard in found for template_id in shard}:
        contests, sizes = np.hstack([shard[template_id] for shard in found if template_id in shard])
        counts[template_id] = np.bincount(contests, sizes).astype(np.int64)
    return counts


def books(
    counts: Counts, templates: Mapping[int, Template], cancelled: Sequence[ContestId]
) -> dict[int, Book]:
    """The counters as they will stand once the excess has been taken out."""
    barred: dict[int, list[int]] = {template_id: [0] for template_id in counts}
    for template_id, number in cancelled:
        barred.setdefault(template_id, [0]).append(number)
    result = {}
    for template_id, numbers in barred.items():
        spots = templates[template_id].offer.terms.spots
        sizes = counts.get(template_id, np.zeros(1, np.int64))
        taken = np.minimum(np.pad(sizes, (0, max(0, max(numbers) + 1 - len(sizes)))), spots)
        free = spots - taken
        free[numbers] = 0
        room = list(zip(np.flatnonzero(free).tolist(), free[free > 0].tolist(), strict=True))
        result[template_id] = Book(int(taken.sum()), len(taken) - 1, room)
    return result


def excess(counts: Counts, templates: Mapping[int, Template]) -> dict[ContestId, int]:
    return {
        ContestId(template_id, number): int(sizes[number]) - spots
        for template_id, sizes in counts.items()
        for spots in [templates[template_id].offer.terms.spots]
        for number in np.flatnonzero(sizes > spots).tolist()
    }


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
