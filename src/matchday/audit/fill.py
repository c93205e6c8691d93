"""How full a match's contests are, and what their guarantees would cost if it closed now.

While a match is open this reads the spot counters, never the entries, so it costs the same however
many there are. After the close it counts the rows, once.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import NamedTuple

import msgspec
import numpy as np

from matchday.contests import overfill
from matchday.contests.lobby import Lobby
from matchday.contests.spots import Book
from matchday.contests.templates import (
    MAX_CONTESTS,
    ContestId,
    Offer,
    Template,
    cancelled_contests,
    public_templates,
)
from matchday.engine.payouts import Totals, add_contests
from matchday.fields.sealed import seal_of
from matchday.infra.cache import Cache
from matchday.infra.resources import Resources
from matchday.matches.match import Match

MAX_PRIVATE_COUNTED = 2_000  # Each is a counter to read, from the Valkey that the joins wait for.
CACHED_CLOSED_MATCHES = 64

Sizes = Counter[int]  # How many of a template's contests have each number of entries.


class TemplateFill(msgspec.Struct, frozen=True):
    """Cancelled contests are left out."""

    template_id: int
    offer: Offer
    entries: int
    contests: int
    short: int  # Entries in contests that have too few to run.
    shortfall: int  # What the house would add to the fees.
    sponsorship: int
    cancelled: list[int]


class Fill(msgspec.Struct, frozen=True):
    entries: int
    private_entries: int | None  # Null, and not in `entries`, while they are too many to count.
    guaranteed_spots: int  # In the guaranteed contests that have opened.
    guaranteed_taken: int
    exposure: dict[str, int]  # By currency: the templates' shortfalls.
    templates: list[TemplateFill]  # The public ones.


class _Closed(NamedTuple):
    """Only these change the count after the close."""

    match_id: int
    cancelled: tuple[ContestId, ...]
    is_sealed: bool


class Fills:
    def __init__(self, resources: Resources, lobby: Lobby) -> None:
        self._resources = resources
        self._lobby = lobby
        self._closed = Cache(self._count_rows, CACHED_CLOSED_MATCHES)

    async def of(self, match: Match) -> Fill:
        core = self._resources.core
        public = await public_templates(core, match.id)
        cancelled = await cancelled_contests(core, match.id)
        counted = await self._read_counters(match, public, cancelled)
        if counted is None:
            is_sealed = await seal_of(core, match.id) is not None
            counted = await self._closed.get(_Closed(match.id, tuple(cancelled), is_sealed))
        sizes, private = counted
        templates = [_fill(each, sizes.get(each.id, Sizes()), cancelled) for each in public]
        guaranteed = [each for each in templates if each.offer.terms.kind == "guaranteed"]
        exposure = Counter[str]()
        for each in templates:
            exposure[each.offer.terms.currency] += each.shortfall
        return Fill(
            sum(each.entries for each in templates) + (private or 0),
            private,
            sum(
                each.offer.terms.spots * max(each.contests, not each.cancelled)
                for each in guaranteed
            ),
            sum(each.entries for each in guaranteed),
            dict(+exposure),
            templates,
        )

    async def _read_counters(
        self, match: Match, public: list[Template], cancelled: list[ContestId]
    ) -> tuple[Mapping[int, Sizes], int | None] | None:
        if match.state != "open":
            return None
        private = await self._resources.core.fetchval(
            "SELECT ARRAY (SELECT id FROM templates WHERE match_id = $1 AND key IS NULL LIMIT $2)",
            match.id,
            MAX_PRIVATE_COUNTED + 1,
        )
        is_counted = len(private) <= MAX_PRIVATE_COUNTED
        if not (wanted := [each.id for each in public] + (private if is_counted else [])):
            return {}, 0 if is_counted else None
        if (books := await self._lobby.books(match.id, wanted)) is None:
            return None
        barred = Counter(contest.template_id for contest in cancelled)
        sizes = {
            each.id: _sizes(books.get(each.id, Book()), each.offer.terms.spots, barred[each.id])
            for each in public
        }
        running = (books[each].taken for each in private if each in books and not barred[each])
        return sizes, sum(running) if is_counted else None

    async def _count_rows(self, closed: _Closed) -> tuple[Mapping[int, Sizes], int | None]:
        async with AsyncExitStack() as stack:
            shards = [
                await stack.enter_async_context(each.connection())
                for each in self._resources.shards
            ]
            counts = await overfill.count(shards, closed.match_id)
        public = {each.id for each in await public_templates(self._resources.core, closed.match_id)}
        return await asyncio.to_thread(_group, counts, public, closed.cancelled)


def _sizes(book: Book, spots: int, cancelled: int) -> Sizes:
    """A contest that has opened and has no room is full, unless it was cancelled."""
    sizes = Sizes(spots - free for _, free in book.room if free < spots)
    sizes[spots] = book.opened - len(book.room) - cancelled
    return +sizes


def _group(
    counts: overfill.Counts, public: set[int], cancelled: tuple[ContestId, ...]
) -> tuple[Mapping[int, Sizes], int]:
    template_ids, places = np.unique(counts.template_ids, return_inverse=True)
    step = MAX_CONTESTS + 1
    keys, which = np.unique(places * step + counts.numbers, return_inverse=True)
    sizes = np.bincount(which, counts.sizes).astype(np.int64)
    owners = template_ids[keys // step]
    for template_id, number in cancelled:
        sizes[(owners == template_id) & (keys % step == number)] = 0
    grouped: defaultdict[int, Sizes] = defaultdict(Sizes)
    for template_id in public:
        own = sizes[owners.searchsorted(template_id) : owners.searchsorted(template_id, "right")]
        found, times = np.unique(own[own > 0], return_counts=True)
        grouped[template_id].update(dict(zip(found.tolist(), times.tolist(), strict=True)))
    return grouped, int(sizes[~np.isin(owners, list(public))].sum())


def _fill(template: Template, sizes: Sizes, cancelled: list[ContestId]) -> TemplateFill:
    terms, totals = template.offer.terms, Totals()
    for entries, contests in sizes.items():
        add_contests(totals, terms, entries, entries >= terms.entries_needed, contests)
    return TemplateFill(
        template.id,
        template.offer,
        sum(entries * contests for entries, contests in sizes.items()),
        sizes.total(),
        sum(each * contests for each, contests in sizes.items() if each < terms.entries_needed),
        totals.shortfall,
        totals.sponsorship,
        [number for template_id, number in cancelled if template_id == template.id],
    )
