"""Reading teams: one user's, which ones exist, and a whole match's."""

from collections.abc import Sequence

import msgspec
import pyarrow as pa

from matchday.infra.bulk import read_table
from matchday.infra.database import Database
from matchday.infra.resources import Resources
from matchday.infra.statements import Statement
from matchday.matches.match import Match
from matchday.teams.picks import Picks, decode


class Team(msgspec.Struct, frozen=True):
    number: int
    picks: Picks


async def teams_of(resources: Resources, match: Match, user_id: int) -> list[Team]:
    rows = await resources.reader_of(user_id).fetch(
        "SELECT number, lineup, backups FROM teams WHERE match_id = $1 AND user_id = $2 ORDER BY 1",
        match.id,
        user_id,
    )
    return [Team(number, decode(match, lineup, backups)) for number, lineup, backups in rows]


def missing(match_id: int, user_ids: Sequence[int], numbers: Sequence[int]) -> Statement:
    """Reads which of these (user, team number) pairs have no team."""
    return Statement(
        """
        SELECT ARRAY (
            SELECT (user_id, number)
            FROM (SELECT unnest($2::bigint[]) AS user_id, unnest($3::smallint[]) AS number) named
            WHERE (
                SELECT true FROM teams
                WHERE match_id = $1 AND user_id = named.user_id AND number = named.number
            ) IS NULL
        )
        """,
        (match_id, user_ids, numbers),
    )


async def read_all(shard: Database, match_id: int) -> pa.Table:
    return await read_table(
        shard, f"SELECT user_id, number, lineup, backups FROM teams WHERE match_id = {match_id:d}"
    )
