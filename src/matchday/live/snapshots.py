"""Snapshots: the histograms of a match's large contests at one points version.

A worker makes each one and shares it through Valkey. Any process can make it again from the field
and the points, and does so when Valkey has lost it or the worker has fallen behind.
"""

import asyncio
from contextlib import suppress

import msgspec
import numpy as np
from redis.exceptions import RedisError

from matchday.engine.groups import Index, build_index
from matchday.engine.histograms import Histogram, tally
from matchday.engine.scores import Tariff, tariff
from matchday.feed import versions
from matchday.feed.ingestion import PointsChanged
from matchday.fields.sealed import Sealed, seal_of
from matchday.infra.cache import Cache
from matchday.infra.resources import Resources

Version = tuple[int, int]  # A match, and a points version of it.

KEPT_SECONDS = 900
POLL_SECONDS = 1  # Behind push.
PATIENCE_SECONDS = 10  # After this long without a worker's snapshot, readers make their own.
CACHED_MATCHES = 1_000
CACHED_INDEXES = 8
CACHED_VERSIONS = 128

_packed = msgspec.msgpack.Decoder(dict[int, tuple[bytes, bytes, bytes]])


class Snapshots:
    def __init__(self, resources: Resources, fields: Cache[int, Sealed]) -> None:
        self._resources = resources
        self._valkey = resources.valkey
        self._fields = fields
        self._indexes = Cache(self._build_index, CACHED_INDEXES)
        self.tariffs = Cache(self._load_tariff, CACHED_VERSIONS)
        self.histograms = Cache(self._load_histograms, CACHED_VERSIONS)
        # By match: the newest points version, and the newest one that has ranks.
        self.scored = Cache(self._load_scored, CACHED_MATCHES, POLL_SECONDS)
        self.ranked = Cache(self._load_ranked, CACHED_MATCHES, POLL_SECONDS)
        self._valkey.on("points", self.scored.forget)
        self._valkey.on("standings", self.ranked.forget)

    async def on_points(self, changed: PointsChanged) -> None:
        """Versions that pile up are skipped: the newest has a job of its own."""
        if changed.version == await self._load_scored(changed.match_id):
            await self.publish(changed.match_id)

    async def publish(self, match_id: int) -> None:
        if await seal_of(self._resources.core, match_id) is None:
            return  # The seal publishes whatever version is the newest by then.
        number = await self._load_scored(match_id)
        await self.histograms.get((match_id, number))
        await self._point_to(match_id, number)

    async def _point_to(self, match_id: int, number: int) -> None:
        with suppress(RedisError):
            # GT keeps a slow worker from moving the pointer back.
            await self._valkey.client.zadd(
                self._valkey.key("ranked"), {str(match_id): number}, gt=True
            )
        await self._valkey.signal("standings", match_id)

    async def _load_scored(self, match_id: int) -> int:
        return await versions.latest_number(self._resources.core, match_id)

    async def _load_ranked(self, match_id: int) -> int:
        pointer = None
        with suppress(RedisError):
            pointer = await self._valkey.client.zscore(self._valkey.key("ranked"), str(match_id))
        scored = await self._load_scored(match_id)
        if pointer is None or pointer >= scored:
            return scored
        waited = await versions.age_seconds(self._resources.core, match_id, int(pointer) + 1)
        return int(pointer) if waited < PATIENCE_SECONDS else scored

    async def _load_tariff(self, version: Version) -> Tariff:
        sealed = await self._fields.get(version[0])
        points = await versions.load(self._resources.core, *version)
        return tariff(sealed.field.header, versions.totals(points.scorecard))

    async def _build_index(self, match_id: int) -> Index:
        return await asyncio.to_thread(build_index, (await self._fields.get(match_id)).field)

    async def _load_histograms(self, version: Version) -> dict[int, Histogram]:
        key = self._valkey.key(f"snapshot:{version[0]}:{version[1]}")
        with suppress(RedisError):
            if isinstance(shared := await self._valkey.client.get(key), bytes):
                return {
                    contest: Histogram(*(np.frombuffer(part, np.int64) for part in parts))
                    for contest, parts in _packed.decode(shared).items()
                }
        worth = (await self.tariffs.get(version)).worth
        histograms = await asyncio.to_thread(tally, await self._indexes.get(version[0]), worth)
        packed = {
            contest: [part.tobytes() for part in each] for contest, each in histograms.items()
        }
        with suppress(RedisError):
            await self._valkey.client.set(key, msgspec.msgpack.encode(packed), ex=KEPT_SECONDS)
        return histograms
