"""Taking providers' events in. They may come late, twice and in any order."""

from collections.abc import Sequence

from matchday.engine.errors import Forbidden, TooLarge
from matchday.feed import log
from matchday.feed.checking import checked
from matchday.feed.corrections import correct
from matchday.feed.log import LOCAL, SCORER
from matchday.feed.rescoring import PointsChanged, changing
from matchday.feed.versions import PointsVersion
from matchday.infra.database import Connection
from matchday.infra.resources import Resources
from matchday.sports.events import FeedEvent

__all__ = ["SCORER", "PointsChanged", "ingest"]

# From one provider for one match. A Test has 3,000 balls, and every change reads the whole log.
MAX_LOGGED = 50_000


async def ingest(
    resources: Resources,
    match_id: int,
    events: Sequence[FeedEvent],
    provider: str = LOCAL,
    actor_id: int | None = None,
) -> PointsVersion:
    """Append the events that are new, and return the latest points version.

    The local provider needs no set-up: it uses our player ids, and makes itself the primary.
    """
    if provider == SCORER:
        return await correct(resources, actor_id, match_id, events)
    async with changing(resources, match_id) as change:
        if provider not in change.setup.providers:
            if provider != LOCAL:
                raise Forbidden("not_your_match", f"{provider} does not feed match {match_id}.")
            change.setup = change.setup._replace(providers=[LOCAL, *change.setup.providers])
            change.is_made = bool(events)
        if await log.append(change.connection, match_id, provider, checked(change.match, events)):
            await _check_size(change.connection, match_id, provider)
            change.is_made = True
    return change.version


async def _check_size(connection: Connection, match_id: int, provider: str) -> None:
    query = "SELECT count(*) FROM feed_events WHERE match_id = $1 AND provider = $2"
    if await connection.fetchval(query, match_id, provider) > MAX_LOGGED:
        raise TooLarge("feed_too_long", f"A provider can send a match {MAX_LOGGED} events at most.")
