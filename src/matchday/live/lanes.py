"""Lanes keep kinds of reader apart. Each has its own memory and its own share of the time.

Anyone may ask for any page of any version. So the page that everyone reads shares neither a queue
nor a cache with deep pages, and the newest versions share none with old ones.
"""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass

from matchday.fields.sealed import Sealed
from matchday.infra.cache import Cache
from matchday.infra.resources import Resources
from matchday.infra.shared_cache import SharedCache
from matchday.live.pointers import Pointer
from matchday.live.rankings import Rankings
from matchday.live.turns import Turns

MEGABYTE = 1 << 20
GRACE_VERSIONS = 2  # A reader who follows a cached pointer is this far behind at most, as a rule.
SNAPSHOT_SECONDS = 900
HISTORY_SECONDS = 4 * 3_600  # A history asks for the same few versions all through a match.
SNAPSHOT_CLAIM_SECONDS = 10  # A match's first snapshot also builds its index.
LIVE_INDEXES = 8


@dataclass(frozen=True, eq=False)
class Lane:
    rankings: Rankings
    turns: Turns


class Lanes:
    def __init__(self, resources: Resources, fields: Cache[int, Sealed]) -> None:
        size_bytes = resources.settings.live_cache_megabytes * MEGABYTE

        def aside(seconds: int) -> Rankings:
            shared = SharedCache(resources.valkey, seconds, SNAPSHOT_CLAIM_SECONDS, 32 * MEGABYTE)
            return Rankings(resources, fields, shared, size_bytes // 8, indexes=1)

        # Only the feed makes new current versions, so their snapshots need no allowance.
        shared = SharedCache(resources.valkey, SNAPSHOT_SECONDS, SNAPSHOT_CLAIM_SECONDS)
        current = Rankings(resources, fields, shared, size_bytes * 3 // 4, LIVE_INDEXES)
        self.front = Lane(current, Turns(slots=8, waiting=10_000))
        self.small = Lane(current, Turns(slots=4, waiting=1_000))
        self.deep = Lane(current, Turns(slots=2, waiting=256, rest=1))
        self.past = Lane(aside(SNAPSHOT_SECONDS), Turns(slots=1, waiting=32, rest=4))
        self.history = Lane(aside(HISTORY_SECONDS), Turns(slots=1, waiting=64, rest=1))

    def unless_recent(self, pointer: Pointer) -> AbstractAsyncContextManager[None]:
        """A turn for work that is cheap while a match is on, and later may have a field to load."""
        return nullcontext() if pointer.is_recent else self.past.turns.take()

    def choose(self, pointer: Pointer, version: int, is_large: bool, is_front: bool) -> Lane:
        if not (pointer.is_recent and 0 <= pointer.newest(is_large) - version <= GRACE_VERSIONS):
            return self.past
        if not is_large:
            return self.small
        return self.front if is_front else self.deep
