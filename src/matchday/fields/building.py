"""From a closed match's rows to its field. The same rows always give the same bytes."""

import asyncio

import pyarrow as pa
import pyarrow.compute as pc

from matchday.contests import entries as entry_rows
from matchday.contests.templates import Template, templates_of
from matchday.engine.backups import NOBODY, bring_in_backups
from matchday.engine.errors import Breach
from matchday.engine.field import Entries, Field, FieldPlayer, Header, Lineups, Owners, build_field
from matchday.engine.partitions import to_numpy
from matchday.infra.resources import Resources
from matchday.matches.match import Match, load_match
from matchday.matches.publishing import MAX_TEAMS
from matchday.teams import reading as team_rows


async def read_field(resources: Resources, match_id: int) -> tuple[Field, Owners]:
    """Reads primaries only: a lagging replica would leave entries out."""
    match = await load_match(resources.core, match_id)
    templates = await templates_of(resources.core, match_id)
    entries, teams = await asyncio.gather(
        resources.on_every_shard(lambda shard: entry_rows.read_all(shard, match_id)),
        resources.on_every_shard(lambda shard: team_rows.read_all(shard, match_id)),
    )
    return await asyncio.to_thread(
        _build, match, templates, pa.concat_tables(entries), pa.concat_tables(teams)
    )


def _build(
    match: Match, templates: dict[int, Template], entries: pa.Table, teams: pa.Table
) -> tuple[Field, Owners]:
    user_ids, numbers = to_numpy(entries["user_id"]), to_numpy(entries["team"])
    team_keys = to_numpy(teams["user_id"]) * (MAX_TEAMS + 1) + to_numpy(teams["number"])
    picks = pc.index_in(user_ids * (MAX_TEAMS + 1) + numbers, pa.array(team_keys))
    if picks.null_count:
        raise Breach(
            "team_missing", f"{picks.null_count} entries of match {match.id} have no team."
        )
    used = sorted(pc.unique(entries["template_id"]).to_pylist())
    header = Header(
        match.id,
        match.rule_set,
        [FieldPlayer(player.id, player.name, player.role) for player in match.players],
        {template_id: templates[template_id].offer.terms for template_id in used},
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
    return build_field(header, columns, _lineups(match, teams))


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
