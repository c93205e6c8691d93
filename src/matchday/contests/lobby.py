"""The lobby: each template on offer, with the spots left in the contest that is filling."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import msgspec

from matchday.contests import overfill
from matchday.contests.reconciler import Reconciler
from matchday.contests.spots import Book, Spots
from matchday.contests.templates import Offer, Template, cancelled_contests, public_templates
from matchday.engine.errors import Unavailable
from matchday.infra import barrier
from matchday.infra.cache import Cache
from matchday.infra.database import Database
from matchday.infra.resources import Resources
from matchday.matches.match import CACHED_MATCHES, Match

FRESH_SECONDS = 1
# After the close the counters are gone, and the rows, which take a while to count, hardly change.
CLOSED_SECONDS = 300
OUTAGE_SECONDS = 30
CACHED_CLOSED_MATCHES = 64
READS = 3


class Stall(msgspec.Struct, frozen=True):
    """One template, as the lobby shows it."""

    template_id: int
    match_id: int
    offer: Offer
    invite_code: str | None
    entries: int  # In all its contests.
    filling: int | None  # The contest that takes the next entry, or None if none does.
    spots_left: int  # In that contest.
    cancelled: list[int]  # Contests.


class Lobby:
    def __init__(
        self, resources: Resources, matches: Cache[int, Match], reconciler: Reconciler
    ) -> None:
        self._resources = resources
        self._matches = matches
        self._reconciler = reconciler
        self._public = Cache(self._load_public, CACHED_MATCHES, FRESH_SECONDS)
        count_all = partial(_count_rows, resources.shards)
        self._at_close = Cache(count_all, CACHED_CLOSED_MATCHES, CLOSED_SECONDS)
        self._in_outage = Cache(self._count_answering, CACHED_CLOSED_MATCHES, OUTAGE_SECONDS)
        resources.valkey.on("match", self._public.forget)

    async def of(self, match_id: int) -> list[Stall]:
        """The public templates, as they stood at most a second ago."""
        return await self._public.get(match_id)

    async def stalls(self, match_id: int, templates: Sequence[Template]) -> list[Stall]:
        """Some of one match's templates, as they stand now."""
        is_open = (await self._matches.get(match_id)).state == "open"
        if not templates:
            return []
        books = await self.books(match_id, [each.id for each in templates]) if is_open else None
        is_open = books is not None
        books = await self._closed_books(match_id) if books is None else books
        cancelled = defaultdict(list)
        for template_id, number in await cancelled_contests(self._resources.core, match_id):
            cancelled[template_id].append(number)
        return [
            Stall(
                each.id,
                match_id,
                each.offer,
                each.invite_code,
                book.taken,
                *(_next_spot(each.offer, book) if is_open else (None, 0)),
                cancelled[each.id],
            )
            for each in templates
            for book in [books.get(each.id, Book())]
        ]

    async def _load_public(self, match_id: int) -> list[Stall]:
        return await self.stalls(match_id, await public_templates(self._resources.core, match_id))

    async def books(self, match_id: int, template_ids: Sequence[int]) -> Mapping[int, Book] | None:
        """Counters count only under the gate's epoch, as for a join. None if it has closed."""
        counters = Spots(self._resources.valkey, match_id)
        for _ in range(READS):
            gate = await self._resources.on_any_shard(partial(_read_gate, match_id))
            if gate.is_closed:
                return None
            epoch, books = await counters.read(template_ids)
            if epoch == gate.epoch:
                return books
            await self._reconciler.rebuild(match_id)
        raise Unavailable("counters_rebuilding", "Spots are being recounted. Try again shortly.")

    async def _closed_books(self, match_id: int) -> Mapping[int, Book]:
        try:
            return await self._at_close.get(match_id)
        except Unavailable:
            return await self._in_outage.get(match_id)

    async def _count_answering(self, match_id: int) -> Mapping[int, Book]:
        """Too few entries are shown while a shard is down, which serves better than no lobby."""
        return await _count_rows(await self._resources.answering_shards(), match_id)


async def _read_gate(match_id: int, shard: Database) -> barrier.Gate:
    async with shard.connection() as connection:
        return await barrier.read_gate(connection, match_id)


async def _count_rows(shards: Sequence[Database], match_id: int) -> Mapping[int, Book]:
    counts = await overfill.count_unlocked(shards, match_id)
    return {template_id: Book(taken) for template_id, taken in counts.by_template().items()}


def _next_spot(offer: Offer, book: Book) -> tuple[int | None, int]:
    if book.room:
        return book.room[0]
    return (book.opened + 1, offer.terms.spots) if book.opened < offer.max_contests else (None, 0)
