"""Saving teams, in batches, behind the deadline barrier. A save replaces, so may be repeated."""

from typing import NamedTuple

from matchday.engine.errors import Invalid
from matchday.infra import barrier
from matchday.infra.batching import Batcher
from matchday.infra.cache import Cache
from matchday.infra.database import Database
from matchday.infra.resources import Resources
from matchday.matches.match import Match, deadline_passed
from matchday.teams.picks import Picks, encode


class _Edit(NamedTuple):
    user_id: int
    number: int
    lineup: bytes
    backups: bytes


class TeamEditor:
    def __init__(self, resources: Resources, matches: Cache[int, Match]) -> None:
        self._resources = resources
        self._matches = matches
        self.batcher: Batcher[tuple[int, Database], _Edit, None] = Batcher(_save_batch)

    async def save(self, user_id: int, match_id: int, number: int, picks: Picks) -> None:
        match = await self._matches.get(match_id)
        if match.state != "open":
            raise deadline_passed()
        if not 1 <= number <= match.max_teams:
            raise Invalid("team_number", f"Teams are numbered from 1 to {match.max_teams}.")
        edit = _Edit(user_id, number, *encode(match, picks))
        await self.batcher.submit((match_id, self._resources.shard_of(user_id)), user_id, edit)


async def _save_batch(lane: tuple[int, Database], edits: list[_Edit]) -> list[None]:
    match_id, shard = lane
    async with barrier.shared(shard, match_id) as connection:
        if not (await barrier.read_gate(connection, match_id)).is_open:
            raise deadline_passed()
        await connection.execute(
            """
            INSERT INTO teams (match_id, user_id, number, lineup, backups)
            SELECT $1, unnest($2::bigint[]), unnest($3::smallint[]), unnest($4::bytea[]),
                unnest($5::bytea[])
            ON CONFLICT (match_id, user_id, number)
            DO UPDATE SET lineup = excluded.lineup, backups = excluded.backups
            """,
            match_id,
            *zip(*edits, strict=True),
        )
    return [None] * len(edits)
