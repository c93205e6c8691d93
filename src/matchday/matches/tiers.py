"""A match's tier: how large a crowd its operator expects. It affects only the capacity plan."""

from typing import Literal

from matchday.infra import trail
from matchday.infra.database import Connection

MatchTier = Literal["minor", "regular", "major", "marquee"]

# Crowds against a regular match's. A guess, used only until a match of the tier has been played.
WEIGHTS: dict[MatchTier, float] = {"minor": 0.25, "regular": 1, "major": 3, "marquee": 8}


async def set_tier(
    connection: Connection, actor_id: int | None, match_id: int, tier: MatchTier
) -> None:
    """A played match's tier can change too, which changes what later forecasts learn from it."""
    query = "UPDATE matches SET tier = $2 WHERE id = $1 AND tier <> $2 RETURNING id"
    if await connection.fetchval(query, match_id, tier):
        await trail.record(connection, actor_id, "match.tier_set", match_id, tier=tier)
