"""What scorers do: enter, correct and retract events, and take a side in a dispute.

A scorer's event is a ruling. It records what the providers said at its position, so that one of
them saying something new there opens a dispute instead of going unnoticed.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from matchday.engine.errors import Conflict, Invalid, NotFound
from matchday.feed import log, versions
from matchday.feed.checking import checked
from matchday.feed.log import ONE_SNAPSHOT, SCORER, Logged, load_setup
from matchday.feed.reading import Reading
from matchday.feed.reports import report_of
from matchday.feed.rescoring import Change, changing, check_range, read_afresh
from matchday.feed.versions import PointsVersion, Scorecard
from matchday.infra import trail
from matchday.infra.resources import Resources
from matchday.matches.match import load_match
from matchday.sports.events import FeedEvent


class Choice(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    position: str
    source: str  # A provider's name, or "scorer" to stand by the ruling that is there.
    mark: str  # The position's, as the scorer saw it, in case somebody has revised it since.


class Preview(msgspec.Struct, frozen=True):
    version: int  # The one that `deltas` start from.
    deltas: dict[str, int]
    scorecard: Scorecard


async def correct(
    resources: Resources, actor_id: int | None, match_id: int, events: Sequence[FeedEvent]
) -> PointsVersion:
    """Events use our player ids. Scorers share one run of revisions at each position."""
    async with changing(resources, match_id) as change:
        await _rule(change, await change.read(), events, actor_id, "match.scored")
    return change.version


async def resolve(
    resources: Resources, actor_id: int | None, match_id: int, choices: Sequence[Choice]
) -> PointsVersion:
    async with changing(resources, match_id) as change:
        reading = await change.read()
        events = [_chosen(reading, choice) for choice in choices]
        sides = {choice.position: choice.source for choice in choices}
        await _rule(change, reading, events, actor_id, "match.dispute_resolved", chose=sides)
    return change.version


async def preview(resources: Resources, match_id: int, events: Sequence[FeedEvent]) -> Preview:
    """What `correct` would do, or why it would refuse. Nothing is locked or written."""
    async with resources.core.transaction(ONE_SNAPSHOT) as connection:
        match = await load_match(connection, match_id)
        version = await versions.latest(connection, match_id)
        reading = await read_afresh(connection, match, await load_setup(connection, match_id))
    match.require_undecided()
    scorer = reading.log.scorer
    ruled = sorted([*scorer.events, *_rulings(reading, events)], key=lambda each: each[:2])
    after = Reading(match, reading.log._replace(scorer=scorer._replace(events=ruled))).scorecard
    check_range(after.points)
    return Preview(version.number, versions.changes(version.scorecard, after), after)


def next_revision(reading: Reading, position: str) -> int:
    ruling = reading.rulings.claims.get(position)
    return ruling.logged.revision + 1 if ruling else 0


def mark_of(reading: Reading, position: str) -> str:
    return "-".join([str(next_revision(reading, position)), *reading.marks_at(position).values()])


async def _rule(
    change: Change,
    reading: Reading,
    events: Sequence[FeedEvent],
    actor_id: int | None,
    action: str,
    **details: object,
) -> None:
    if not (rulings := _rulings(reading, events)):
        return
    connection, match_id = change.connection, change.match.id
    new = [FeedEvent(each.position, each.event, each.revision) for each in rulings]
    await log.append(connection, match_id, SCORER, new, [each.seen for each in rulings])
    before = {each.position: reading.standing.get(each.position) for each in new}
    await trail.record(connection, actor_id, action, match_id, events=new, before=before, **details)
    change.is_made = True


def _rulings(reading: Reading, events: Sequence[FeedEvent]) -> list[Logged]:
    """Those of the events that are new. Sending one again is harmless."""
    scorer = reading.log.scorer
    sides = {player.id: player.side for player in reading.match.players}
    kept = {(each.position, each.revision): each.event for each in scorer.events}
    rulings = []
    for each in checked(reading.match, events):
        key = each.position, each.revision
        if key in kept:
            if kept[key] != each.event:
                raise log.revision_reused(*key)
            continue
        kept[key] = each.event
        ruling = Logged(*key, each.event, datetime.now(UTC))
        ((position, claim),) = report_of(scorer._replace(events=[ruling]), sides).claims.items()
        if claim.unknown_players:
            raise Invalid("unknown_player", f"{claim.unknown_players[0]} is not in this match.")
        if position != each.position:
            raise Invalid("event_invalid", f"The players of {each.position} belong at {position}.")
        if each.revision < (needed := next_revision(reading, position)):
            raise Conflict("revision_stale", f"The next revision of {position} is {needed}.")
        seen = reading.marks_at(position)
        if (
            each.event is None
            and not seen
            and not any(p == position for p, _ in kept.keys() - {key})
        ):
            raise NotFound("no_such_position", f"There is nothing at {position} to retract.")
        rulings.append(ruling._replace(seen=seen))
    return rulings


def _chosen(reading: Reading, choice: Choice) -> FeedEvent:
    position = choice.position
    reports = {report.name: report for report in (*reading.reports, reading.rulings)}
    if choice.source not in reports or (
        choice.source == SCORER and position not in reading.rulings.claims
    ):
        raise NotFound("no_such_source", f"{choice.source} has no side to take at {position}.")
    if choice.mark != mark_of(reading, position):
        raise Conflict("position_changed", f"{position} has changed since you looked at it.")
    event = reading.word_of(reports[choice.source], position)
    return FeedEvent(position, event, next_revision(reading, position))
