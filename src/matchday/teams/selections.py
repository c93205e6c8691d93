"""How many teams pick each player. Readers get the last count, while a worker makes the next."""

import asyncio
from datetime import datetime
from decimal import Decimal

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from matchday.engine.lineups import MAX_PLAYERS
from matchday.engine.partitions import to_numpy
from matchday.engine.units import from_scaled
from matchday.infra.bulk import stream_rows
from matchday.infra.cache import Cache
from matchday.infra.database import Database
from matchday.infra.jobs import Job, enqueue
from matchday.infra.resources import Resources
from matchday.matches.match import CACHED_MATCHES, Match, load_match

POLL_SECONDS = 5
MIN_AGE_SECONDS = 30
# A count lasts longer the more it cost, so that counting takes about 1% of a core.
TEAMS_PER_SECOND_OF_AGE = 20_000
MIN_TEAMS = 100  # With fewer, the shares would give away rivals' picks before the deadline.


class SelectionsStale(Job, frozen=True):
    match_id: int


class Selection(msgspec.Struct, frozen=True):
    player_id: str
    selected_pct: Decimal
    captain_pct: Decimal
    vice_captain_pct: Decimal


class Selections(msgspec.Struct, frozen=True):
    """Of teams as they were saved, before any backup came in."""

    teams: int
    counted_at: datetime
    players: list[Selection]  # Empty while there are too few teams.


def selection_cache(resources: Resources, matches: Cache[int, Match]) -> Cache[int, Selections]:
    query = "SELECT tally, counted_at, stale_at, now() FROM selections WHERE match_id = $1"

    async def load(match_id: int) -> Selections:
        match = await matches.get(match_id)
        while not (rows := await resources.core.fetch(query, match_id)):
            await count_selections(resources, match_id)
        ((stored, counted_at, stale_at, now),) = rows
        if stale_at is not None and (stale_at <= now or match.state == "closed"):
            async with resources.core.connection() as connection:
                await enqueue(connection, SelectionsStale(match_id))
        tally = msgspec.json.decode(stored, type=list[list[int]])
        teams = sum(captains for _, captains, _ in tally)
        if teams < (1 if stale_at is None else MIN_TEAMS):
            return Selections(teams, counted_at, [])
        players = [
            Selection(player.id, *(_percent(count, teams) for count in counts))
            for player, counts in zip(match.players, tally, strict=False)
        ]
        return Selections(teams, counted_at, players)

    return Cache(load, CACHED_MATCHES, POLL_SECONDS)


async def count_selections(resources: Resources, match_id: int) -> None:
    began = await resources.core.fetchval("SELECT now()")
    match = await load_match(resources.core, match_id)
    parts = await resources.on_every_shard(lambda shard: asyncio.to_thread(_tally, shard, match))
    tally = np.sum(parts, axis=0)
    age_seconds = max(MIN_AGE_SECONDS, int(tally[1].sum()) // TEAMS_PER_SECOND_OF_AGE)
    await resources.core.fetch(
        """
        INSERT INTO selections (match_id, tally, counted_at, stale_at)
        VALUES ($1, $2, $3, now() + $4::integer * interval '1 second')
        ON CONFLICT (match_id) DO UPDATE
        SET tally = $2, counted_at = $3, stale_at = excluded.stale_at
        WHERE selections.counted_at < $3
        """,
        match_id,
        msgspec.json.encode(tally.T.tolist()).decode(),
        began,
        None if match.state == "closed" else age_seconds,
    )


def _tally(shard: Database, match: Match) -> NDArray[np.int64]:
    """By player: the teams that pick them, captain them and vice-captain them."""
    tally = np.zeros((3, MAX_PLAYERS), np.int64)
    with stream_rows(shard, f"SELECT lineup FROM teams WHERE match_id = {match.id:d}") as batches:
        for batch in batches:
            column = pa.chunked_array([batch["lineup"].cast(pa.binary(match.team_rules.size))])
            lineups = to_numpy(column)
            for counts, picks in zip(tally, (lineups.ravel(), *lineups.T[:2]), strict=True):
                counts += np.bincount(picks, minlength=MAX_PLAYERS)
    return tally


def _percent(count: int, teams: int) -> Decimal:
    """To the nearest tenth."""
    return from_scaled((2_000 * count + teams) // (2 * teams), 10)
