"""Matches in the order in which people care about them."""

from datetime import datetime
from typing import Literal

import msgspec

from matchday.infra.database import Reader
from matchday.matches.match import Match

Phase = Literal["upcoming", "live", "finished"]

_WHICH: dict[Phase, str] = {
    "upcoming": "state = 'open' ORDER BY deadline, id",
    "live": "state <> 'open' AND NOT is_abandoned AND approved_plan IS NULL ORDER BY deadline DESC",
    "finished": "is_abandoned OR approved_plan IS NOT NULL ORDER BY deadline DESC, id",
}


class Billing(msgspec.Struct, frozen=True):
    id: int
    title: str
    tournament: str | None
    deadline: datetime
    is_abandoned: bool
    sides: list[str]


async def billings(core: Reader, phase: Phase, start: int, limit: int) -> list[Billing]:
    rows = await core.fetch(
        f"""
        SELECT id, title, tournament, deadline, is_abandoned, ARRAY (
            SELECT side FROM match_players WHERE match_id = shown.id
            GROUP BY side ORDER BY min(index)
        )
        FROM (SELECT * FROM matches WHERE {_WHICH[phase]} OFFSET $1 LIMIT $2) shown
        """,
        start,
        limit,
    )
    return [Billing(*row) for row in rows]


def phase_of(match: Match) -> Phase:
    if match.is_abandoned or match.approved_plan is not None:
        return "finished"
    return "upcoming" if match.state == "open" else "live"


def sides_of(match: Match) -> list[str]:
    return list(dict.fromkeys(player.side for player in match.players))
