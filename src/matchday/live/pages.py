"""Leaderboard pages and player points. Each is a function of its address, and never changes."""

from decimal import Decimal
from functools import partial
from typing import NamedTuple

import msgspec

from matchday.engine.units import POINT_SCALE, from_scaled
from matchday.feed import versions
from matchday.fields.sealed import Sealed
from matchday.infra.cache import Cache
from matchday.infra.resources import Resources
from matchday.infra.shared_cache import SharedCache
from matchday.live.audience import Contest
from matchday.live.documents import Document
from matchday.live.lanes import MEGABYTE, Lane
from matchday.live.rankings import Version
from matchday.live.winnings import Winnings
from matchday.users.people import names_of

KEPT_BYTES = 16 * MEGABYTE  # About 1,500 full pages.
SHARED_SECONDS = 60  # Long enough for every process to have its own copy.
CLAIM_SECONDS = 3
KEPT_SECONDS = 600  # A leaderboard holds users' names, which can be erased.


class Place(msgspec.Struct, frozen=True):
    rank: int
    points: Decimal
    entry_id: int
    user_name: str
    team: int
    prize: int | None = None  # Projected, in minor units. None in a contest that refunds.


class Leaderboard(msgspec.Struct, frozen=True):
    version: int
    entries: int
    places: list[Place]
    next_cursor: str | None  # Stays on this version, so paging neither skips nor repeats.
    start: int = 0  # The entries listed before this page.


class PlayerScore(msgspec.Struct, frozen=True):
    player_id: str
    points: Decimal
    breakdown: dict[str, Decimal]  # By rule.


class Points(msgspec.Struct, frozen=True):
    version: int
    players: list[PlayerScore]  # Highest first. A player left out has no points.


class Address(NamedTuple):
    contest: Contest
    version: int
    start: int
    size: int
    has_prizes: bool


class Pages:
    """The pages of one lane."""

    def __init__(
        self, resources: Resources, fields: Cache[int, Sealed], winnings: Winnings, lane: Lane
    ) -> None:
        self._core = resources.core
        self._fields = fields
        self._winnings = winnings
        self._lane = lane
        self._shared = SharedCache(resources.valkey, SHARED_SECONDS, CLAIM_SECONDS, KEPT_BYTES)
        self.leaderboards = Cache(self._load_leaderboard, KEPT_BYTES, KEPT_SECONDS, Document.weight)
        self.points = Cache(self._load_points, KEPT_BYTES // 4, weigh=Document.weight)

    async def make(self, address: Address) -> Leaderboard:
        """The caller holds a turn in the lane."""
        contest, number, start, size, has_prizes = address
        version, stop = (contest.match_id, number), min(start + size, contest.entries)
        _, field, owners = await self._fields.get(contest.match_id)
        rankings = self._lane.rankings
        rows = (await rankings.table(version, contest.position, stop)).top_rows[start:stop]
        standings = await rankings.standings(version, contest.position, rows)
        prizes: list[int | None] = [None] * len(rows)
        if has_prizes:
            ladder = await self._winnings.ladder(
                contest.match_id, contest.id.template_id, contest.entries
            )
            prizes = [
                ladder.share(rank, tied, earlier=position - rank)
                for position, (_, rank, tied) in enumerate(standings, start + 1)
            ]
        user_ids = owners.user_ids[rows].tolist()
        names = await names_of(self._core, user_ids)
        columns = (field.entry_ids[rows].tolist(), user_ids, owners.teams[rows].tolist(), prizes)
        places = [
            Place(standing.rank, standing.points, entry_id, names[user_id], team, prize)
            for standing, entry_id, user_id, team, prize in zip(standings, *columns, strict=True)
        ]
        cursor = f"{number}-{stop}" if stop < contest.entries else None
        return Leaderboard(number, contest.entries, places, cursor, start)

    async def _load_leaderboard(self, address: Address) -> Document:
        contest, *window = address
        name = ":".join(map(str, ["page", contest.match_id, contest.position, *window]))
        # The turn comes first, so that a flood cannot take the connections that joins need.
        async with self._lane.turns.take():
            return Document.of(await self._shared.get(name, partial(self._encode, address)))

    async def _encode(self, address: Address) -> bytes:
        return msgspec.json.encode(await self.make(address))

    async def _load_points(self, version: Version) -> Document:
        async with self._lane.turns.take():
            scorecard = (await versions.load(self._core, *version)).scorecard
        players = [
            PlayerScore(
                player_id,
                from_scaled(earned.total, POINT_SCALE),
                {rule: from_scaled(part, POINT_SCALE) for rule, part in earned.breakdown.items()},
            )
            for player_id, earned in scorecard.points.items()
        ]
        players.sort(key=lambda player: (-player.points, player.player_id))
        return Document.of(msgspec.json.encode(Points(version[1], players)))
