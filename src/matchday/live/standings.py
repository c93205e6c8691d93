"""Leaderboards and "my teams". Each answer is made from one points version."""

import asyncio
from decimal import Decimal
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.contests.templates import ContestId
from matchday.engine.errors import NotFound
from matchday.engine.field import Field
from matchday.engine.groups import LARGE_ENTRIES
from matchday.engine.histograms import TOP_ENTRIES, listing
from matchday.engine.ranks import Scores, rank
from matchday.engine.scores import score_lineups
from matchday.engine.units import SCORE_SCALE, from_scaled
from matchday.fields.sealed import Sealed
from matchday.infra.cache import Cache
from matchday.infra.resources import Resources
from matchday.live.snapshots import Snapshots, Version
from matchday.users.people import names_of

MAX_PAGE = 100
CACHED_PAGES = 5_000
CACHED_SMALL_CONTESTS = 2_000
CACHED_LINEUP_SCORES = 4  # Each has a score for every lineup of a match.


class Place(msgspec.Struct, frozen=True):
    rank: int
    points: Decimal
    entry_id: int
    user_name: str
    team: int


class Leaderboard(msgspec.Struct, frozen=True):
    version: int
    entries: int
    places: list[Place]
    next_cursor: str | None  # Stays on this version, so paging neither skips nor repeats.


class MyEntry(msgspec.Struct, frozen=True):
    entry_id: int
    template_id: int
    contest: int
    team: int
    entries: int
    runs: bool  # False for a contest that did not fill, and was refunded.
    points: Decimal
    rank: int | None  # None while this version's ranks are being made.


class MyTeams(msgspec.Struct, frozen=True):
    version: int
    rank_updating: bool
    entries: list[MyEntry]


class _Page(NamedTuple):
    version: Version
    contest: ContestId
    start: int
    size: int


class Standings:
    def __init__(
        self, resources: Resources, fields: Cache[int, Sealed], snapshots: Snapshots
    ) -> None:
        self._resources = resources
        self._fields = fields
        self._snapshots = snapshots
        self._pages = Cache(self._make_page, CACHED_PAGES)
        self._small_ranks = Cache(self._rank_small, CACHED_SMALL_CONTESTS)
        self._lineup_scores = Cache(self._score_all, CACHED_LINEUP_SCORES)

    async def leaderboard(
        self,
        match_id: int,
        contest: ContestId,
        version: int | None = None,
        start: int = 0,
        size: int = MAX_PAGE,
    ) -> Leaderboard:
        """List entries by rank, and within a tie the earliest first."""
        if version is None:
            version = await self._snapshots.ranked.get(match_id)
        return await self._pages.get(_Page((match_id, version), contest, start, size))

    async def my_teams(self, match_id: int, user_id: int) -> MyTeams:
        """Show the newest points at once, and ranks only if they are for those points."""
        _, field, owners = await self._fields.get(match_id)
        ranked = await self._snapshots.ranked.get(match_id)
        number = max(ranked, await self._snapshots.scored.get(match_id))
        version, rows = (match_id, number), owners.rows_of(user_id)
        scores, points = await self._score(field, version, rows)
        entries = []
        for place, row in enumerate(rows.tolist()):
            contest, position = field.contest_of(row), None
            if field.sizes[contest] < LARGE_ENTRIES or number == ranked:
                own = slice(place, place + 1)
                (position,) = await self._ranks(field, version, contest, rows[own], scores[own])
            entries.append(
                MyEntry(
                    int(field.entry_ids[row]),
                    int(field.templates[contest]),
                    int(field.numbers[contest]),
                    int(owners.teams[row]),
                    int(field.sizes[contest]),
                    bool(field.runs[contest]),
                    points[place],
                    position,
                )
            )
        return MyTeams(number, any(entry.rank is None for entry in entries), entries)

    async def _make_page(self, page: _Page) -> Leaderboard:
        version, start, stop = page.version, page.start, page.start + page.size
        _, field, owners = await self._fields.get(version[0])
        contest = field.find(*page.contest)
        if contest is None:
            raise NotFound("no_such_contest", "This match has no such contest.")
        rows = await self._listed(field, version, contest, start, stop)
        scores, points = await self._score(field, version, rows)
        user_ids = owners.user_ids[rows].tolist()
        names = await names_of(self._resources.core, user_ids)
        places = zip(
            await self._ranks(field, version, contest, rows, scores),
            points,
            field.entry_ids[rows].tolist(),
            [names[user_id] for user_id in user_ids],
            owners.teams[rows].tolist(),
            strict=True,
        )
        entries = int(field.sizes[contest])
        cursor = f"{version[1]}-{stop}" if stop < entries else None
        return Leaderboard(version[1], entries, [Place(*place) for place in places], cursor)

    async def _listed(
        self, field: Field, version: Version, contest: int, start: int, stop: int
    ) -> NDArray[np.int64]:
        own = field.rows_of(contest)
        if field.sizes[contest] < LARGE_ENTRIES:
            ranks = await self._small_ranks.get((version, contest))
            return np.argsort(ranks, kind="stable")[start:stop] + np.int64(own.start)
        histogram = (await self._snapshots.histograms.get(version))[contest]
        if stop <= TOP_ENTRIES:
            return histogram.top_rows[start:stop]
        scores = await self._lineup_scores.get(version)
        lineups = field.entry_lineups[own]
        offsets = await asyncio.to_thread(listing, histogram, lineups, scores, start, stop)
        return offsets + np.int64(own.start)

    async def _score(
        self, field: Field, version: Version, rows: Scores
    ) -> tuple[Scores, list[Decimal]]:
        worth, step = await self._snapshots.tariffs.get(version)
        scores = score_lineups(field.lineups[field.entry_lineups[rows]], worth)
        return scores, [from_scaled(score * step, SCORE_SCALE) for score in scores.tolist()]

    async def _ranks(
        self, field: Field, version: Version, contest: int, rows: Scores, scores: Scores
    ) -> list[int]:
        if field.sizes[contest] < LARGE_ENTRIES:
            ranks = await self._small_ranks.get((version, contest))
            return list(ranks[rows - field.bounds[contest]].tolist())
        histogram = (await self._snapshots.histograms.get(version))[contest]
        return list(histogram.places(scores)[0].tolist())

    async def _rank_small(self, key: tuple[Version, int]) -> NDArray[np.int32]:
        version, contest = key
        field = (await self._fields.get(version[0])).field
        lineups = field.lineups[field.entry_lineups[field.rows_of(contest)]]
        return rank(score_lineups(lineups, (await self._snapshots.tariffs.get(version)).worth))

    async def _score_all(self, version: Version) -> Scores:
        field = (await self._fields.get(version[0])).field
        worth = (await self._snapshots.tariffs.get(version)).worth
        return await asyncio.to_thread(score_lineups, field.lineups, worth)
