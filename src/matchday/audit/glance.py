"""Match day at a glance. It is cheap enough to ask for every few seconds during a rush of joins."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import Literal

import msgspec
from redis.exceptions import RedisError

from matchday.audit.attention import Task, tasks_for, waiting_tasks
from matchday.audit.fill import Fill, Fills
from matchday.contests.lobby import Lobby
from matchday.engine.errors import Unavailable
from matchday.feed.overview import feed_status
from matchday.infra.cache import Cache
from matchday.infra.resources import Resources
from matchday.infra.runs import Pipeline
from matchday.matches.match import Match
from matchday.users.people import Role

FRESH_SECONDS = 2  # However many people watch, a process looks no more often than this.
MATCHES_OF_EACH_KIND = 12  # The next to close, and the latest to have closed.
SAMPLES = 60
SAMPLE_GAP_SECONDS = 1.5  # Two processes' samples can be too close to give a steady rate.
SAMPLE_LIFE_SECONDS = 60

Phase = Literal["open", "sealing", "live", "over", "settling", "settled", "refunding", "abandoned"]


class FeedHealth(msgspec.Struct, frozen=True):
    lag_seconds: float  # Of the provider that trails the others most.
    last_heard_at: datetime | None  # From any provider.
    has_fallen_over: bool
    disputes: int


class MatchGlance(msgspec.Struct, frozen=True):
    id: int
    title: str
    deadline: datetime
    phase: Phase
    fill: Fill | None  # Null while the counters or a shard cannot be reached.
    joins_per_second: list[float]  # Between glances, oldest first, and less those who left.
    feed: FeedHealth | None  # Null if it has no provider, or its points can no longer change.


class Glance(msgspec.Struct, frozen=True):
    joins_per_second: float | None  # Null until there have been two glances to compare.
    entries: int
    exposure: dict[str, int]  # By currency.
    feed_lag_seconds: float | None
    disputes: int
    matches: list[MatchGlance]  # Those not yet settled, by deadline.
    tasks: list[Task]


class Glances:
    def __init__(
        self,
        resources: Resources,
        matches: Cache[int, Match],
        lobby: Lobby,
        pipelines: Sequence[Pipeline],
    ) -> None:
        self._resources = resources
        self._matches = matches
        self._pipelines = pipelines
        self.fills = Fills(resources, lobby)
        self._recent: Cache[None, list[MatchGlance]] = Cache(self._load, 1, FRESH_SECONDS)

    async def now(self, roles: Collection[Role]) -> Glance:
        """The tasks are read afresh, so that one which has just been done is gone."""
        matches, tasks = await asyncio.gather(
            self._recent.get(None), waiting_tasks(self._resources, self._pipelines)
        )
        rates = [each.joins_per_second[-1] for each in matches if each.joins_per_second]
        is_measuring = not rates and any(each.phase == "open" for each in matches)
        fills = [each.fill for each in matches if each.fill]
        return Glance(
            None if is_measuring else sum(rates),
            sum(fill.entries for fill in fills),
            dict(sum((Counter(fill.exposure) for fill in fills), Counter[str]())),
            max((each.feed.lag_seconds for each in matches if each.feed), default=None),
            sum(task.count for task in tasks if task.kind == "disputes"),
            matches,
            tasks_for(tasks, roles),
        )

    async def _load(self, _: None) -> list[MatchGlance]:
        """One match at a time, so that it takes at most one connection from the joins."""
        rows = await self._resources.core.fetch(
            """
            (SELECT id, deadline FROM matches WHERE state = 'open' ORDER BY deadline LIMIT $1)
            UNION ALL (
                SELECT id, deadline FROM matches WHERE state <> 'open'
                    AND (SELECT verified_at FROM plans WHERE id = approved_plan) IS NULL
                ORDER BY deadline DESC LIMIT $1
            ) ORDER BY deadline, id
            """,
            MATCHES_OF_EACH_KIND,
        )
        phases = await phases_of(self._resources, [row["id"] for row in rows])
        return [await self._look(await self._matches.get(each), phases[each]) for each, _at in rows]

    async def _look(self, match: Match, phase: Phase) -> MatchGlance:
        fill, rates = None, []
        with suppress(Unavailable, RedisError):
            fill = await self.fills.of(match)
            rates = await self._sample(match.id, fill) if phase == "open" else []
        feed = await self._feed(match.id) if phase in ("sealing", "live", "over") else None
        return MatchGlance(match.id, match.title, match.deadline, phase, fill, rates, feed)

    async def _sample(self, match_id: int, fill: Fill) -> list[float]:
        """Samples are kept in Valkey, so that any process can answer the next glance."""
        valkey = self._resources.valkey
        key = valkey.key(f"joins:{match_id}:{fill.private_entries is None:d}")
        together = valkey.client.pipeline()
        together.rpush(key, msgspec.msgpack.encode((time.time(), fill.entries)))
        together.ltrim(key, -SAMPLES, -1)
        together.expire(key, SAMPLE_LIFE_SECONDS)
        together.lrange(key, 0, -1)
        return rates_of([msgspec.msgpack.decode(each) for each in (await together.execute())[-1]])

    async def _feed(self, match_id: int) -> FeedHealth | None:
        status = await feed_status(self._resources.core, match_id)
        if not status.providers:
            return None
        return FeedHealth(
            max(each.lag_seconds for each in status.providers),
            max(filter(None, (each.last_heard_at for each in status.providers)), default=None),
            status.fell_over_at is not None,
            len(status.disputes),
        )


def rates_of(samples: Sequence[tuple[float, int]]) -> list[float]:
    """From (time, entries) pairs. The newest sample always counts."""
    kept: list[tuple[float, int]] = []
    for at, entries in sorted(samples, reverse=True):
        if not kept or kept[-1][0] - at >= SAMPLE_GAP_SECONDS:
            kept.append((at, entries))
    return [
        max(after - before, 0) / (end - start)
        for (start, before), (end, after) in pairwise(reversed(kept))
    ]


async def phases_of(resources: Resources, match_ids: Sequence[int]) -> dict[int, Phase]:
    rows = await resources.core.fetch(
        """
        SELECT matches.id, CASE
            WHEN verified_at IS NOT NULL THEN
                CASE WHEN is_abandoned THEN 'abandoned' ELSE 'settled' END
            WHEN is_abandoned THEN 'refunding'
            WHEN state = 'open' THEN 'open'
            WHEN NOT EXISTS (SELECT FROM fields WHERE match_id = matches.id) THEN 'sealing'
            WHEN EXISTS (
                SELECT FROM final_versions WHERE match_id = matches.id AND version = latest.version
            ) THEN 'settling'
            WHEN (scorecard ->> 'is_over')::boolean THEN 'over'
            ELSE 'live'
        END
        FROM matches LEFT JOIN plans ON plans.id = approved_plan LEFT JOIN LATERAL (
            SELECT * FROM points_versions WHERE match_id = matches.id ORDER BY version DESC LIMIT 1
        ) latest ON true
        WHERE matches.id = ANY ($1)
        """,
        match_ids,
    )
    return {row[0]: row[1] for row in rows}
