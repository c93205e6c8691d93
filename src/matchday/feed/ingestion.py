"""Taking events in. Points are a function of the log, so order and repetition cannot matter."""

from collections.abc import Sequence
from typing import ClassVar

import msgspec

from matchday.engine.errors import Conflict, Invalid
from matchday.engine.scoring import StatLine, score_players
from matchday.engine.units import POINT_SCALE
from matchday.feed import versions
from matchday.feed.finality import WindowPassed
from matchday.feed.versions import PointsVersion, Scorecard
from matchday.infra import trail
from matchday.infra.database import Connection
from matchday.infra.jobs import Job, enqueue
from matchday.infra.resources import Resources
from matchday.matches import deadlines, fate
from matchday.matches.match import Match, lock_match
from matchday.matches.publishing import record_team_sheet
from matchday.sports.events import Event, FeedEvent, Result, TeamSheet, stat_lines

PROVIDER = "provider"
SCORER = "scorer"  # What a scorer says at a position stands over anything a provider says there.

MAX_POINTS = 10_000 * POINT_SCALE  # A rank histogram has a bin for every possible score.

_event_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


class PointsChanged(Job, frozen=True):
    priority: ClassVar[int] = 5
    match_id: int
    version: int  # So that the last correction is not dropped as a copy of the job in progress.


async def ingest(
    resources: Resources,
    match_id: int,
    events: Sequence[FeedEvent],
    source: str = PROVIDER,
    actor_id: int | None = None,
) -> PointsVersion:
    """Append the events that are new, and return the latest points version."""
    async with resources.core.transaction() as connection:
        match = await lock_match(connection, match_id)
        version = await versions.latest(connection, match_id)
        if not await _append(connection, match_id, source, events):
            return version
        match.require_undecided()
        if source == SCORER:
            await trail.record(connection, actor_id, "match.scored", match_id, events=events)
        standing = await _standing(connection, match_id)
        if match.state == "open":
            await _before_the_close(connection, match, standing)
        scorecard, lines = _score(match, standing)
        if scorecard != version.scorecard:
            if version.is_final:
                await fate.revise(connection, match_id)
            version = await versions.append(connection, match_id, version, scorecard, lines)
            await enqueue(connection, PointsChanged(match_id, version.number))
            if scorecard.is_over:
                window = resources.settings.correction_window_seconds
                await enqueue(
                    connection, WindowPassed(match_id, version.number), delay_seconds=window
                )
    if match.state == "open":
        await deadlines.spread_now(resources, match_id)
    await resources.valkey.signal("points", match_id)
    return version


async def _append(
    connection: Connection, match_id: int, source: str, events: Sequence[FeedEvent]
) -> bool:
    """Return whether any event was new."""
    arguments = (
        match_id,
        source,
        [each.position for each in events],
        [each.revision for each in events],
        [each.event and msgspec.json.encode(each.event).decode() for each in events],
    )
    added = await connection.fetch(
        """
        INSERT INTO feed_events (match_id, provider, position, revision, event)
        SELECT $1, $2, * FROM unnest($3::text[], $4::integer[], $5::json[])
        ON CONFLICT DO NOTHING RETURNING true
        """,
        *arguments,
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
        raise Conflict(
            "revision_reused",
            f"Revision {clash[1]} of {clash[0]} says something else. Send a higher revision.",
        )
    return bool(added)


async def _standing(connection: Connection, match_id: int) -> list[Event]:
    rows = await connection.fetch(
        """
        SELECT DISTINCT ON (position) event FROM feed_events WHERE match_id = $1
        ORDER BY position, provider = $2 DESC, revision DESC
        """,
        match_id,
        SCORER,
    )
    return [_event_decoder.decode(event) for (event,) in rows if event is not None]


async def _before_the_close(connection: Connection, match: Match, standing: list[Event]) -> None:
    sheets = [event for event in standing if isinstance(event, TeamSheet)]
    announced = {player_id for sheet in sheets for player_id in sheet.players}
    # A provider may spell a side's name in its own way, so a sheet is known by its players.
    with_sheets = {player.side for player in match.players if player.id in announced}
    for side in sorted({player.side for player in match.players}):
        await record_team_sheet(connection, match, side, announced if side in with_sheets else None)
    if len(sheets) < len(standing):  # Play has begun, whatever the deadline says.
        await deadlines.begin_closing(connection, None, match)


def _score(match: Match, standing: list[Event]) -> tuple[Scorecard, list[StatLine]]:
    lines = stat_lines(standing)
    roles = {player.id: player.role for player in match.players}
    known = [line for line in lines if line.player in roles]
    points = score_players(match.rule_set.scoring, known, roles)
    for player_id, earned in points.items():
        if abs(earned.total) > MAX_POINTS:
            raise Invalid(
                "points_out_of_range",
                f"These events give {player_id} more than {MAX_POINTS // POINT_SCALE} points.",
            )
    result = next((event for event in standing if isinstance(event, Result)), None)
    scorecard = Scorecard(
        {player_id: earned for player_id, earned in points.items() if earned.breakdown},
        is_over=result is not None,
        no_result=result is not None and result.no_result,
        unknown_players=sorted({line.player for line in lines} - roles.keys()),
    )
    return scorecard, known
