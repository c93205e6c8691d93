"""From a closed match's rows to its field. The same rows always give the same bytes."""

import asyncio

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchday.contests import entries as entry_rows
from matchday.contests.templates import Template, templates_of
from matchday.engine.errors import Breach
from matchday.engine.field import Entries, Field, FieldPlayer, Header, Lineups, Owners, build_field
from matchday.engine.lineups import apply_backups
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
    lineups = to_numpy(teams["lineup"].cast(pa.binary(match.team_rules.size))).copy()
    announced = {index for index, each in enumerate(match.players) if each.is_announced}
    left_out = {index for index, each in enumerate(match.players) if each.is_announced is False}
    affected = np.flatnonzero(to_numpy(pc.binary_length(teams["backups"])))
    affected = affected[np.isin(lineups[affected], np.array([*left_out], np.uint8)).any(axis=1)]
    for row, backups in zip(affected, teams["backups"].take(affected).to_pylist(), strict=True):
        lineup = lineups[row].tobytes()
        replaced = apply_backups(
            match.team_rules, match.players, lineup, backups, announced, left_out
        )
        lineups[row] = np.frombuffer(replaced, np.uint8)
    return lineups
