"""Paying first-use costs before the crowd arrives: connections, cached rows and machine code."""

import asyncio
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from matchday.app.forecast import Forecast, forecasts
from matchday.app.matchday import Matchday
from matchday.contests.templates import public_templates
from matchday.engine import field_files
from matchday.engine.field import Entries, FieldPlayer, Header, build_field
from matchday.engine.groups import build_index
from matchday.engine.histograms import tally
from matchday.engine.payouts import Verdict, settle
from matchday.engine.prizes import Tier
from matchday.engine.scores import tariff
from matchday.engine.terms import Terms
from matchday.live import tables
from matchday.matches.match import Match

CONNECTIONS = 3  # To each database. A match's joins use one on each shard, and its edits another.
MATCHES = 8  # The largest. Warming more would only push these out of the caches.


async def warm_connections(matchday: Matchday) -> list[Forecast]:
    """Also cache the templates. Returns the matches that capacity is raised for, largest first."""
    resources, now = matchday.resources, datetime.now(UTC)
    busy = sorted(await forecasts(resources, now, now), key=lambda each: -each.entries)[:MATCHES]
    if busy:
        count = min(CONNECTIONS, resources.settings.pool_size - 1)
        databases = [resources.core, *resources.shards] * count
        # Queries that overlap need a connection each. A shard that is down stays cold.
        await asyncio.gather(
            *(each.fetch("SELECT pg_sleep(0.01)") for each in databases), return_exceptions=True
        )
    for each in busy:
        for template in await public_templates(resources.core, each.match_id):
            await matchday.templates.get(template.id)
    return busy


async def warm_fields(matchday: Matchday, busy: list[Forecast]) -> None:
    for each in busy:
        if each.basis == "sealed":
            await matchday.fields.get(each.match_id)


async def warm_kernels(matchday: Matchday, match_id: int) -> None:
    """Seconds the first time, and milliseconds after that."""
    await asyncio.to_thread(_rehearse, await matchday.matches.get(match_id))


def _rehearse(match: Match) -> None:
    """Seal, rank and settle two made-up entries, so that Numba loads or compiles each kernel."""
    size = match.team_rules.size
    players = [FieldPlayer(str(index), "", "") for index in range(size + 1)]
    terms = Terms(fee=1, spots=2, pool=2, prizes=(Tier(1, 1, 2),))
    header = Header(match.id, match.rule_set, players, {1: terms})
    rows, ones = np.arange(2), np.ones(2, np.int64)
    entries = Entries(rows, rows, ones.astype(np.int16), ones, ones.astype(np.int32), rows, rows)
    lineups = np.add.outer(rows, np.arange(size)).astype(np.uint8)

    # A stored field's arrays are read-only, and those get machine code of their own.
    files: dict[str, pa.Buffer] = {}
    field_hash = field_files.write_field(files.__setitem__, *build_field(header, entries, lineups))
    manifest = field_files.read_manifest(files.__getitem__, field_hash)
    field = field_files.read_field(files.__getitem__, manifest)

    points = {player.id: index for index, player in enumerate(players)}
    worth = tariff(header, points).worth
    histogram = tally(build_index(field, large_entries=2), worth)[0]
    tables.large_table(field, 0, worth, histogram)
    tables.small_table(field, 0, worth)
    settle(field, Verdict(1), points)
