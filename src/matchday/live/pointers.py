"""The pointer: which of a match's versions are the newest. Only this part of standings changes."""

from contextlib import suppress
from typing import NamedTuple

import msgspec
from redis.exceptions import RedisError

from matchday.engine.errors import NotFound
from matchday.engine.groups import LARGE_ENTRIES
from matchday.feed import versions
from matchday.fields.sealed import seal_of
from matchday.infra.cache import Cache
from matchday.infra.resources import Resources
from matchday.live.documents import Document
from matchday.matches.match import Match

TOPICS = ("points", "standings", "match")  # The signals after which a pointer may have moved.
POLL_SECONDS = 1  # Behind push.
PATIENCE_SECONDS = 10  # After this long without a worker's snapshot, readers make their own.
RECENT_SECONDS = 86_400
CACHED_MATCHES = 1_000


class Latest(msgspec.Struct, frozen=True):
    points_version: int
    ranks_version: int | None  # The newest with ranks in every contest. None until the seal.
    rank_updating: bool
    is_final: bool  # Of `points_version`.
    is_abandoned: bool
    revision: int  # Rises when a contest is cancelled, among other things.


class Pointer(NamedTuple):
    latest: Latest
    document: Document
    is_recent: bool  # False once the points have stood for a day, and the crowd has gone.

    def newest(self, is_large: bool) -> int:
        """A small contest is ranked when it is read, so it never waits for a snapshot."""
        return (self.latest.ranks_version or 0) if is_large else self.latest.points_version


class Pointers:
    def __init__(self, resources: Resources, matches: Cache[int, Match]) -> None:
        self._core = resources.core
        self._valkey = resources.valkey
        self._matches = matches
        self._cached = Cache(self._load, CACHED_MATCHES, POLL_SECONDS)
        self._rereads = Cache(self._reread, 0)
        self.get = self._cached.get
        for topic in TOPICS:
            self._valkey.on(topic, self._cached.forget)

    async def reaching(self, match_id: int, version: int, is_large: bool = False) -> Pointer:
        """Refuse a version that does not exist. Another node may have heard of it before us."""
        pointer = await self.get(match_id)
        if version > pointer.newest(is_large):
            pointer = await self._rereads.get(match_id)
        if not 0 <= version <= pointer.latest.points_version:
            raise NotFound("no_such_version", f"Match {match_id} has no points version {version}.")
        return pointer

    async def advance(self, match_id: int, ranks_version: int) -> None:
        await self._store(match_id, ranks_version)
        await self._valkey.signal("standings", match_id)

    async def _reread(self, match_id: int) -> Pointer:
        """Readers keep the cached pointer meanwhile, so asking for the future cannot slow them."""
        fresh = await self._load(match_id)
        if fresh != await self.get(match_id):
            self._cached.forget(match_id)
        return fresh

    async def _load(self, match_id: int) -> Pointer:
        match = await self._matches.get(match_id)
        points = await versions.latest(self._core, match_id)
        number, ranked = points.number, None
        if seal := await seal_of(self._core, match_id):
            is_small = seal.entries < LARGE_ENTRIES
            ranked = number if is_small else await self._ranked(match_id, number)
        is_behind = ranked not in (None, number)
        latest = Latest(
            number, ranked, is_behind, points.is_final, match.is_abandoned, match.revision
        )
        age = await versions.age_seconds(self._core, match_id, number) if number else 0
        return Pointer(latest, Document.of(msgspec.json.encode(latest)), age < RECENT_SECONDS)

    async def _ranked(self, match_id: int, scored: int) -> int:
        try:
            stored = await self._valkey.client.zscore(self._valkey.key("ranked"), str(match_id))
        except RedisError:
            return scored
        if stored is not None:
            ranked = min(int(stored), scored)
            if ranked == scored or (
                await versions.age_seconds(self._core, match_id, ranked + 1) < PATIENCE_SECONDS
            ):
                return ranked
        # Valkey has lost the pointer, or no worker keeps up. Storing this one keeps a late worker
        # from moving it back, and holds readers to one snapshot of their own per patience.
        await self._store(match_id, scored)
        return scored

    async def _store(self, match_id: int, number: int) -> None:
        with suppress(RedisError):
            await self._valkey.client.zadd(
                self._valkey.key("ranked"), {str(match_id): number}, gt=True
            )
