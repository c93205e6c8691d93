"""From a closed match's rows to its field. The same rows always give the same bytes.

Each shard is read by itself, since a user's entries and teams are on one. The shards are then put
in one order, and their lineups told apart.
"""

import asyncio

import pyarrow as pa
import pyarrow.compute as pc

from matchday.contests import entries as entry_rows
from matchday.contests.templates import Template, templates_of
from matchday.engine.backups import NOBODY, bring_in_backups
from matchday.engine.errors import Breach
from matchday.engine.field import (
    Entries,
    Field,
    FieldPlayer,
    Header,
    Lineups,
    Owners,
    build_field,
    join_entries,
)
from matchday.engine.partitions import to_numpy
from matchday.infra.dask_cluster import Call, Session
from matchday.infra.database import Database
from matchday.infra.resources import Resources
from matchday.matches.match import Match, load_match
from matchday.matches.publishing import MAX_TEAMS
from matchday.teams import reading as team_rows

Share = tuple[Entries, Lineups]  # One shard's.


async def read_field(
    resources: Resources, match_id: int, *, on_cluster: bool = False
) -> tuple[Field, Owners]:
    """Reads primaries only: a lagging replica would leave entries out."""
    match = await load_match(resources.core, match_id)
    templates = await templates_of(resources.core, match_id)

    async def here() -> list[Share]:
        return await resources.on_every_shard(lambda shard: _read_share(shard, match))

    async def there(session: Session) -> list[Share]:
        calls = [Call(read_shard, shard.name, shard.url, match) for shard in resources.shards]
        return await session.fetch(calls)

    shares = await (resources.cluster.attempt("sealing", there, here) if on_cluster else here())
    return await asyncio.to_thread(_build, match, templates, shares)


def read_shard(name: str, url: str, match: Match) -> Share:
    """A Dask task. Bulk reads have connections of their own, so the pool is never opened."""

    async def read() -> Share:
        return await _read_share(Database(name, url, pool_size=1), match)

    return asyncio.run(read())


async def _read_share(shard: Database, match: Match) -> Share:
    entries, teams = await asyncio.gather(
        entry_rows.read_all(shard, match.id), team_rows.read_all(shard, match.id)
    )
    return await asyncio.to_thread(_pair, match, entries, teams)


def _build(
    match: Match, templates: dict[int, Template], shares: list[Share]
) -> tuple[Field, Owners]:
    entries, lineups = join_entries(shares)
    shares.clear()  # The caller's reference would keep a second copy through the sort.
    used = sorted(pc.unique(entries.templates).to_pylist())
    header = Header(
        match.id,
        match.rule_set,
        [FieldPlayer(player.id, player.name, player.role) for player in match.players],
        {template_id: templates[template_id].offer.terms for template_id in used},
    )
    return build_field(header, entries, lineups)


def _pair(match: Match, entries: pa.Table, teams: pa.Table) -> Share:
    """Find each entry's team."""
    user_ids, numbers = to_numpy(entries["user_id"]), to_numpy(entries["team"])
    team_keys = to_numpy(teams["user_id"]) * (MAX_TEAMS + 1) + to_numpy(teams["number"])
    picks = pc.index_in(user_ids * (MAX_TEAMS + 1) + numbers, pa.array(team_keys))
    if picks.null_count:
        raise Breach(
            "team_missing", f"{picks.null_count} entries of match {match.id} have no team."
        )
    columns = Entries(
        to_numpy(entries["id"]),
        user_ids,
        numbers,
        to_numpy(entries["template_id"]),
        to_numpy(entries["contest"]),
        to_numpy(entries["joined_at"].cast(pa.int64())),
        picks.to_numpy(),
    )
    return columns, _lineups(match, teams)


def _lineups(match: Match, teams: pa.Table) -> Lineups:
    """Each team's lineup, once its backups have come in."""
    rules = match.team_rules
    lineups = to_numpy(teams["lineup"].cast(pa.binary(rules.size)))
    announced = [each.is_announced for each in match.players]
    if not (rules.backups and False in announced):
        return lineups
    padded = pc.binary_join_element_wise(teams["backups"], bytes([NOBODY] * rules.backups), b"")
    backups = to_numpy(pc.binary_slice(padded, 0, rules.backups).cast(pa.binary(rules.backups)))
    return bring_in_backups(rules, match.players, lineups, backups, announced)
