"""The one way in which a match's feed changes: lock it, change it, and score it again."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from matchday.engine.errors import Invalid
from matchday.engine.scoring import PlayerPoints
from matchday.engine.units import POINT_SCALE
from matchday.feed import finality, stalls, versions
from matchday.feed.log import Log, Setup, load_log, load_setup, save_setup, with_latest_mappings
from matchday.feed.reading import Reading
from matchday.feed.versions import PointsVersion
from matchday.infra import outbox, trail
from matchday.infra.database import Connection
from matchday.infra.jobs import Job, enqueue
from matchday.infra.resources import Resources
from matchday.infra.statements import write
from matchday.matches import deadlines, fate
from matchday.matches.match import Match, lock_match
from matchday.matches.publishing import record_team_sheet
from matchday.sports.events import TeamSheet

MAX_POINTS = 10_000 * POINT_SCALE  # A rank histogram has a bin for every possible score.


class PointsChanged(Job, frozen=True):
    priority: ClassVar[int] = 5
    match_id: int
    version: int  # So that the last correction is not dropped as a copy of the job in progress.


class Rescore(Job, frozen=True):
    """Something other than an event may have changed the points: a mapping, or a stall."""

    priority: ClassVar[int] = 5
    match_id: int
    cause: str


@dataclass
class Change:
    connection: Connection
    match: Match
    setup: Setup
    version: PointsVersion  # The latest, also after the change.
    is_made: bool = False  # Set this to have the match scored again.

    async def read(self) -> Reading:
        return await read_afresh(self.connection, self.match, self.setup)


async def read_afresh(connection: Connection, match: Match, setup: Setup) -> Reading:
    """As the match would be scored now, with the newest mappings."""
    setup = await with_latest_mappings(connection, setup, len(match.players))
    return Reading(match, await load_log(connection, match.id, setup))


@asynccontextmanager
async def changing(resources: Resources, match_id: int) -> AsyncIterator[Change]:
    async with resources.core.transaction() as connection:
        match = await lock_match(connection, match_id)
        stored = await load_setup(connection, match_id)
        change = Change(connection, match, stored, await versions.latest(connection, match_id))
        yield change
        if not change.is_made:
            return
        match.require_undecided()
        reading = await _follow(resources, connection, await change.read())
        if reading.log.setup != stored:
            await save_setup(connection, match_id, reading.log.setup)
        if match.state == "open":
            await _before_the_close(connection, reading)
        change.version = await _publish(connection, reading, change.version)
        window_seconds = resources.settings.correction_window_seconds
        await finality.keep_window(connection, reading, change.version, window_seconds)
    if match.state == "open":
        await deadlines.spread_now(resources, match_id)
    await resources.valkey.signal("points", match_id)


async def rescore(resources: Resources, match_id: int) -> PointsVersion:
    """A match that has been settled or abandoned stays as it is."""
    async with changing(resources, match_id) as change:
        change.is_made = not change.match.is_abandoned and change.match.approved_plan is None
    return change.version


def check_range(points: Mapping[str, PlayerPoints]) -> None:
    if any(abs(earned.total) > MAX_POINTS for earned in points.values()):
        raise Invalid(
            "points_out_of_range",
            f"These events give a player more than {MAX_POINTS // POINT_SCALE} points.",
        )


async def _follow(resources: Resources, connection: Connection, reading: Reading) -> Reading:
    """Fall over or return, if it is time. Time decides that here, and the decision is recorded."""
    match, fell_over_at = reading.match, reading.log.setup.fell_over_at
    if len(reading.reports) < 2:
        return reading
    primary = reading.reports[0]
    if fell_over_at is not None:
        if not stalls.has_recovered(reading, fell_over_at):
            return reading
        topic, fell_over_at = "feed.recovered", None
    else:
        if (since := stalls.behind_since(reading, primary)) is None:
            return reading
        now: datetime = await connection.fetchval("SELECT now()")
        if (left := resources.settings.feed_stall_seconds - (now - since).total_seconds()) > 0:
            await enqueue(
                connection, Rescore(match.id, f"behind since {since}"), delay_seconds=left
            )
            return reading
        topic, fell_over_at = "feed.stalled", now
    action = "match.fell_over" if fell_over_at else "match.feed_recovered"
    await trail.record(connection, None, action, match.id, provider=primary.name)
    await write(connection, outbox.publishing(topic, match_id=match.id, provider=primary.name))
    setup, providers, scorer = reading.log
    return Reading(match, Log(setup._replace(fell_over_at=fell_over_at), providers, scorer))


async def _before_the_close(connection: Connection, reading: Reading) -> None:
    match = reading.match
    for side in sorted({player.side for player in match.players}):
        await record_team_sheet(connection, match, side, _announced(reading, side))
    said = [c.event for r in (*reading.reports, reading.rulings) for c in r.claims.values()]
    if any(event and not isinstance(event, TeamSheet) for event in said):
        # Play has begun, whatever the deadline says, and whichever provider saw it first.
        await deadlines.begin_closing(connection, None, match)


def _announced(reading: Reading, side: str) -> tuple[str, ...] | None:
    for position, sheet in reading.standing.items():
        if isinstance(sheet, TeamSheet) and sheet.side == side:
            report = reading.followed[position]
            # An unmapped id may be one of our players, whom a backup would then wrongly replace.
            if report.source.uses_our_ids or not report.claims[position].unknown_players:
                return sheet.players
    return None


async def _publish(connection: Connection, reading: Reading, last: PointsVersion) -> PointsVersion:
    match_id, scorecard = reading.match.id, reading.scorecard
    if scorecard == last.scorecard:
        return last
    check_range(scorecard.points)
    if last.is_final:
        await fate.revise(connection, match_id)
    version = await versions.append(connection, match_id, last, scorecard, reading.lines)
    await enqueue(connection, PointsChanged(match_id, version.number))
    if opened := sorted(set(scorecard.disputes) - set(last.scorecard.disputes)):
        event = outbox.publishing("feed.disputed", match_id=match_id, position=opened)
        await write(connection, event)
    if unknown := sorted(set(scorecard.unknown_players) - set(last.scorecard.unknown_players)):
        event = outbox.publishing("feed.unknown_player", match_id=match_id, player=unknown)
        await write(connection, event)
    return version
