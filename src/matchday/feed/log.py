"""A match's log of events, and the recorded decisions that say how to read it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from matchday.engine.errors import Conflict
from matchday.infra.database import Connection
from matchday.sports.events import Event, FeedEvent

LOCAL = "local"  # The provider that code in this process feeds as.
SCORER = "scorer"  # What a scorer says at a position stands over anything a provider says there.

# For `Database.transaction`, when a feed is read without the match's lock.
ONE_SNAPSHOT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"

_decode_event = msgspec.json.Decoder(Event).decode


class Logged(NamedTuple):
    position: str
    revision: int
    event: Event | None
    received_at: datetime
    seen: Mapping[str, str] = {}  # On a scorer's event: each provider's `Claim.mark` at the time.


class Source(NamedTuple):
    """A provider or the scorers, as one match knows them."""

    name: str
    uses_our_ids: bool
    mapping: Mapping[str, str | None]  # To None for somebody whom nobody can pick.
    events: list[Logged]  # By position and revision.


class Setup(NamedTuple):
    providers: list[str]  # The primary comes first.
    mapping_versions: list[int]
    players: int
    fell_over_at: datetime | None


class Log(NamedTuple):
    setup: Setup
    providers: list[Source]
    scorer: Source


async def load_setup(connection: Connection, match_id: int) -> Setup:
    row = await connection.fetchrow(
        """
        SELECT providers, mapping_versions, players, fell_over_at FROM match_feeds
        WHERE match_id = $1
        """,
        match_id,
    )
    return Setup(*row) if row else Setup([], [], 0, None)


async def save_setup(connection: Connection, match_id: int, setup: Setup) -> None:
    await connection.execute(
        """
        INSERT INTO match_feeds VALUES ($1, $2, $3, $4, $5) ON CONFLICT (match_id) DO UPDATE
        SET providers = $2, mapping_versions = $3, players = $4, fell_over_at = $5
        """,
        match_id,
        *setup,
    )


async def with_latest_mappings(connection: Connection, setup: Setup, players: int) -> Setup:
    query = "SELECT name, mapping_version FROM providers WHERE name = ANY ($1)"
    latest = {row[0]: row[1] for row in await connection.fetch(query, setup.providers)}
    return setup._replace(
        mapping_versions=[latest[name] for name in setup.providers], players=players
    )


async def load_log(connection: Connection, match_id: int, setup: Setup) -> Log:
    """A provider that has been taken off the match is left out, though its events are kept."""
    events = defaultdict(list)
    for provider, position, revision, event, received_at, seen in await connection.fetch(
        """
        SELECT provider, position, revision, event, received_at, seen FROM feed_events
        WHERE match_id = $1 ORDER BY provider, position, revision
        """,
        match_id,
    ):
        marks = msgspec.json.decode(seen) if seen else {}
        events[provider].append(
            Logged(position, revision, event and _decode_event(event), received_at, marks)
        )
    # A mapping for this match alone stands over one for every match.
    rows = await connection.fetch(
        """
        SELECT name, uses_our_ids, (
            SELECT json_object_agg(provider_player_id, player_id) FROM (
                SELECT DISTINCT ON (provider_player_id) * FROM player_mappings
                WHERE provider = name AND version <= through AND coalesce(match_id, $1) = $1
                ORDER BY provider_player_id, match_id NULLS LAST, version DESC
            ) standing
        )
        FROM unnest($2::text[], $3::integer[]) WITH ORDINALITY used (name, through, place)
        JOIN providers USING (name) ORDER BY place
        """,
        match_id,
        setup.providers,
        setup.mapping_versions,
    )
    providers = [
        Source(name, uses_our_ids, msgspec.json.decode(mapping or "{}"), events[name])
        for name, uses_our_ids, mapping in rows
    ]
    return Log(setup, providers, Source(SCORER, True, {}, events[SCORER]))


async def append(
    connection: Connection,
    match_id: int,
    source: str,
    events: Sequence[FeedEvent],
    seen: Sequence[Mapping[str, str]] = (),
) -> int:
    """Return how many events were new."""
    arguments = (
        match_id,
        source,
        [each.position for each in events],
        [each.revision for each in events],
        [each.event and msgspec.json.encode(each.event).decode() for each in events],
    )
    added = await connection.fetch(
        """
        INSERT INTO feed_events (match_id, provider, position, revision, event, seen)
        SELECT $1, $2, * FROM unnest($3::text[], $4::integer[], $5::json[], $6::json[])
        ON CONFLICT DO NOTHING RETURNING true
        """,
        *arguments,
        [msgspec.json.encode(each).decode() for each in seen],
    )
    # Keeping the first of two different events would make points depend on which came first.
    if len(added) < len(events) and (
        clash := await connection.fetchrow(
            """
            SELECT position, revision
            FROM unnest($3::text[], $4::integer[], $5::jsonb[]) sent (position, revision, event)
            JOIN feed_events kept USING (position, revision)
            WHERE match_id = $1 AND provider = $2 AND kept.event::jsonb IS DISTINCT FROM sent.event
            """,
            *arguments,
        )
    ):
        raise revision_reused(*clash)
    return len(added)


def revision_reused(position: str, revision: int) -> Conflict:
    return Conflict(
        "revision_reused",
        f"Revision {revision} of {position} says something else. Send a higher revision.",
    )
