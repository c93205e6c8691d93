"""The capacity plan: what each match will bring, and when. It is derived afresh on every reading,
so it follows a deadline that moves.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from math import ceil
from typing import Literal, NamedTuple

import msgspec

from matchday.engine.capacity import PEAK_SHARE, Capacity, Load, capacity_for
from matchday.infra.database import Reader
from matchday.infra.resources import Resources
from matchday.matches.tiers import WEIGHTS, MatchTier

RECENT_MATCHES = 10  # Of each tier.
GROWTH = 1.2  # Over the largest of those.
AFTER_DEADLINE = timedelta(minutes=10)  # Late retries, and the seal.
AFTER_LAST_POINTS = timedelta(hours=1)
PEAK_SECONDS = 10
SAMPLED_ENTRIES = 200_000  # On each shard.

Basis = Literal["sealed", "its tier", "other tiers", "setting"]


class Forecast(msgspec.Struct, frozen=True):
    match_id: int
    key: str
    tier: MatchTier
    basis: Basis
    entries: int
    joins_per_second: int
    raised_at: datetime
    rush_ends_at: datetime
    lowered_at: datetime


class Step(msgspec.Struct, frozen=True):
    """Holds until the next one starts."""

    starts_at: datetime
    matches: list[str]
    load: Load
    capacity: Capacity


class Plan(msgspec.Struct, frozen=True):
    matches: list[Forecast]
    steps: list[Step]


class _Played(NamedTuple):
    tier: MatchTier
    entries: int
    joins_per_second: float


async def plan(resources: Resources, start: datetime, end: datetime) -> Plan:
    found = await forecasts(resources, start, end)
    return Plan(found, _steps(found, resources, start, end))


async def forecasts(resources: Resources, start: datetime, end: datetime) -> list[Forecast]:
    """The matches that need capacity at some time from `start` to `end`."""
    settings = resources.settings
    lead = timedelta(minutes=settings.capacity_lead_minutes)
    # A first ball can close a match early. A match that overruns keeps its capacity.
    rows = await resources.core.fetch(
        """
        SELECT id, key, tier, entries, begins, ends
        FROM matches LEFT JOIN fields ON fields.match_id = id,
            least(deadline, sealed_at) begins,
            greatest(begins + $3::interval, $4::interval + (
                SELECT created_at FROM points_versions WHERE match_id = id
                ORDER BY version DESC LIMIT 1
            )) ends
        WHERE NOT is_abandoned AND begins <= $2 AND ends > $1
            AND NOT EXISTS (SELECT FROM plans WHERE id = approved_plan AND verified_at IS NOT NULL)
        ORDER BY begins, id
        """,
        start,
        end + lead,
        timedelta(hours=settings.capacity_match_hours),
        AFTER_LAST_POINTS,
    )
    history = await _history(resources.core) if rows else []
    found = []
    for match_id, key, tier, sealed, begins, ends in rows:
        basis, entries, joins = _expect(tier, history, settings.capacity_entries)
        if sealed is not None:
            basis, entries = "sealed", sealed
        times = (begins - lead, min(begins + AFTER_DEADLINE, ends), ends)
        found.append(Forecast(match_id, key, tier, basis, ceil(entries), ceil(joins), *times))
    return found


def _steps(
    found: Sequence[Forecast], resources: Resources, start: datetime, end: datetime
) -> list[Step]:
    """Matches that overlap add up. Capacity for play is raised together with that for the rush."""

    def step(moment: datetime) -> Step:
        busy = [each for each in found if each.raised_at <= moment < each.lowered_at]
        load = Load(
            sum(each.entries for each in busy),
            sum(each.joins_per_second for each in busy if moment < each.rush_ends_at),
        )
        capacity = capacity_for(load, resources.settings.capacity_speed)
        return Step(moment, [each.key for each in busy], load, capacity)

    changes = {at for each in found for at in (each.raised_at, each.rush_ends_at, each.lowered_at)}
    return [step(moment) for moment in [start, *sorted(at for at in changes if start < at <= end)]]


def _expect(tier: MatchTier, history: list[_Played], regular: int) -> tuple[Basis, float, float]:
    """Too little capacity costs more than too much, so this follows the largest, not the mean."""
    if not history:
        return "setting", regular * WEIGHTS[tier], regular * WEIGHTS[tier] * PEAK_SHARE
    alike = [each for each in history if each.tier == tier]
    scaled = [(GROWTH * WEIGHTS[tier] / WEIGHTS[each.tier], each) for each in alike or history]
    return (
        "its tier" if alike else "other tiers",
        round(max(scale * each.entries for scale, each in scaled)),
        round(max(scale * each.joins_per_second for scale, each in scaled), 3),
    )


async def _history(core: Reader) -> list[_Played]:
    rows = await core.fetch(
        """
        SELECT played.* FROM unnest($1::text[]) wanted, LATERAL (
            SELECT tier, entries, peak_joins_per_second FROM matches
            JOIN fields ON fields.match_id = id JOIN rushes ON rushes.match_id = id
            WHERE tier = wanted AND NOT is_abandoned ORDER BY deadline DESC LIMIT $2
        ) played
        """,
        list(WEIGHTS),
        RECENT_MATCHES,
    )
    return [_Played(*row) for row in rows]


async def record_rush(resources: Resources, match_id: int) -> None:
    """Find the busiest seconds of a sealed match. A sample will do, and spares the shards."""
    query = """
        SELECT floor(extract(epoch FROM joined_at) / $2)::bigint, count(*)
        FROM (SELECT joined_at FROM entries WHERE match_id = $1 LIMIT $3) sampled GROUP BY 1
    """
    joins: Counter[int] = Counter()
    for rows in await resources.on_every_shard(
        lambda shard: shard.fetch(query, match_id, PEAK_SECONDS, SAMPLED_ENTRIES)
    ):
        joins.update({row[0]: row[1] for row in rows})
    if joins:
        await resources.core.fetch(
            """
            INSERT INTO rushes SELECT match_id, entries * $2::float8 FROM fields WHERE match_id = $1
            ON CONFLICT DO NOTHING
            """,
            match_id,
            max(joins.values()) / joins.total() / PEAK_SECONDS,
        )
