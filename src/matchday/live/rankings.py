"""Scores, histograms and tables, by points version. All can be made again from the field."""

import asyncio
from decimal import Decimal
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

import msgspec
import numpy as np

from matchday.engine.groups import LARGE_ENTRIES, Index, build_index
from matchday.engine.histograms import Histogram, tally
from matchday.engine.ranks import Scores
from matchday.engine.scores import Tariff, tariff
from matchday.engine.units import SCORE_SCALE, from_scaled
from matchday.feed import versions
from matchday.fields import partitioned
from matchday.fields.sealed import Sealed
from matchday.infra.cache import Cache
from matchday.infra.dask_cluster import Session
from matchday.infra.resources import Resources
from matchday.infra.shared_cache import SharedCache
from matchday.live import tables
from matchday.live.documents import OVERHEAD_BYTES

Version = tuple[int, int]  # A match, and a points version of it.

CACHED_TARIFFS = 512
CLUSTER_SECONDS = 60  # A first ball also waits for its partitions to load.
THREAD_ENTRIES = 2_000  # Ranking fewer takes less time than handing them to a thread.

_packed = msgspec.msgpack.Decoder(dict[int, tuple[bytes, bytes, bytes]])
# By field hash. An index is large, so all who keep a field's keep the same one.
_built: WeakValueDictionary[str, Index] = WeakValueDictionary()


class Standing(NamedTuple):
    points: Decimal
    rank: int
    tied: int  # The entries with these points, this one included.


class Rankings:
    """One set of caches. Work that must not evict another kind's is given a set of its own."""

    def __init__(
        self,
        resources: Resources,
        fields: Cache[int, Sealed],
        shared: SharedCache,
        size_bytes: int,
        indexes: int,
    ) -> None:
        self._resources = resources
        self._fields = fields
        self._shared = shared
        self._indexes = Cache(self._build_index, indexes)
        self._tariffs = Cache(self._load_tariff, CACHED_TARIFFS)
        self.snapshots = Cache(self._load_snapshot, size_bytes // 8, weigh=_weigh_snapshot)
        self._small_tables = Cache(self._rank_small, size_bytes // 8, weigh=tables.weigh)
        self._large_tables = Cache(self._list_large, size_bytes * 3 // 4, weigh=tables.weigh)

    async def table(self, version: Version, contest: int, depth: int = 0) -> Histogram:
        """The contest's histogram, with at least its first `depth` rows listed."""
        if (await self._fields.get(version[0])).field.sizes[contest] < LARGE_ENTRIES:
            return await self._small_tables.get((version, contest))
        histogram = (await self.snapshots.get(version))[contest]
        if depth <= len(histogram.top_rows):
            return histogram
        return await self._large_tables.get((version, contest))

    async def score(self, version: Version, rows: Scores) -> tuple[Scores, list[Decimal]]:
        field = (await self._fields.get(version[0])).field
        worth, step = await self._tariffs.get(version)
        scores = tables.score_rows(field, rows, worth)
        return scores, [from_scaled(score * step, SCORE_SCALE) for score in scores.tolist()]

    async def standings(self, version: Version, contest: int, rows: Scores) -> list[Standing]:
        scores, points = await self.score(version, rows)
        ranks, tied = (await self.table(version, contest)).places(scores)
        return list(map(Standing, points, ranks.tolist(), tied.tolist()))

    async def _load_tariff(self, version: Version) -> Tariff:
        sealed = await self._fields.get(version[0])
        points = await versions.load(self._resources.core, *version)
        return tariff(sealed.field.header, versions.totals(points.scorecard))

    async def _build_index(self, match_id: int) -> Index:
        sealed = await self._fields.get(match_id)
        index = _built.get(sealed.hash) or await asyncio.to_thread(build_index, sealed.field)
        return _built.setdefault(sealed.hash, index)

    async def _load_snapshot(self, version: Version) -> dict[int, Histogram]:
        name = f"snapshot:{version[0]}:{version[1]}"
        packed = await self._shared.get(name, partial(self._tally, version))
        return {
            contest: Histogram(*(np.frombuffer(part, np.int64) for part in parts))
            for contest, parts in _packed.decode(packed).items()
        }

    async def _tally(self, version: Version) -> bytes:
        match_id, worth = version[0], (await self._tariffs.get(version)).worth
        sealed = await self._fields.get(match_id)

        async def here() -> dict[int, Histogram]:
            return await asyncio.to_thread(tally, await self._indexes.get(match_id), worth)

        async def there(session: Session) -> dict[int, Histogram]:
            made = await partitioned.tally(self._resources, sealed, LARGE_ENTRIES, worth, session)
            self._indexes.forget(match_id)  # One may have been built while the cluster was away.
            return made

        cluster = self._resources.cluster
        histograms = await cluster.attempt("live scoring", there, here, CLUSTER_SECONDS)
        return msgspec.msgpack.encode(
            {contest: [part.tobytes() for part in each] for contest, each in histograms.items()}
        )

    async def _rank_small(self, key: tuple[Version, int]) -> Histogram:
        version, contest = key
        field = (await self._fields.get(version[0])).field
        worth = (await self._tariffs.get(version)).worth
        if field.sizes[contest] < THREAD_ENTRIES:
            return tables.small_table(field, contest, worth)
        return await asyncio.to_thread(tables.small_table, field, contest, worth)

    async def _list_large(self, key: tuple[Version, int]) -> Histogram:
        version, contest = key
        field = (await self._fields.get(version[0])).field
        worth = (await self._tariffs.get(version)).worth
        histogram = await self.table(version, contest)
        return await asyncio.to_thread(tables.large_table, field, contest, worth, histogram)


def _weigh_snapshot(snapshot: dict[int, Histogram]) -> int:
    return sum(map(tables.weigh, snapshot.values())) + OVERHEAD_BYTES
