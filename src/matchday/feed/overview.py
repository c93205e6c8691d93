"""What a scorer looks at: the state of a match's feed, and its sources side by side."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from matchday.feed import finality, stalls, versions
from matchday.feed.corrections import mark_of, next_revision
from matchday.feed.log import ONE_SNAPSHOT, load_log, load_setup
from matchday.feed.reading import Reading
from matchday.feed.reports import Report
from matchday.feed.versions import PointsVersion
from matchday.infra.database import Database
from matchday.matches.match import load_match
from matchday.sports.events import Event


class Scored(NamedTuple):
    """A match's feed as it was last scored, at one moment."""

    reading: Reading
    version: PointsVersion
    window_ends_at: datetime | None
    now: datetime


class ProviderStatus(msgspec.Struct, frozen=True):
    name: str
    events: int
    last_heard_at: datetime | None
    lag_seconds: float  # Since another provider told of play that this one has not reached.
    missing: int  # Positions of play that it has said nothing about.
    is_complete: bool


class UnknownPlayer(msgspec.Struct, frozen=True):
    provider: str
    provider_player_id: str
    positions: list[str]


class FeedStatus(msgspec.Struct, frozen=True):
    version: int
    is_over: bool
    is_final: bool
    can_sign_off: bool
    window_ends_at: datetime | None  # Null unless the points will become final by themselves.
    fell_over_at: datetime | None  # Null while the points follow the primary alone.
    providers: list[ProviderStatus]  # The primary comes first.
    disputes: list[str]
    unknown_players: list[UnknownPlayer]


class Side(msgspec.Struct, frozen=True):
    source: str
    event: Event | None  # In our ids. Null where the source has nothing, or has retracted it.
    revision: int | None  # Null where it has said nothing.
    received_at: datetime | None
    unknown_players: tuple[str, ...]
    differs: bool
    deltas: dict[str, int]  # In a dispute, what taking this side would do to the points.


class Comparison(msgspec.Struct, frozen=True):
    position: str
    event: Event | None  # The one that stands.
    source: str | None
    is_disputed: bool
    sides: list[Side]
    next_revision: int  # For a scorer's event here.
    mark: str  # For taking a side here.


async def as_scored(core: Database, match_id: int) -> Scored:
    async with core.transaction(ONE_SNAPSHOT) as connection:
        match = await load_match(connection, match_id)
        log = await load_log(connection, match_id, await load_setup(connection, match_id))
        version = await versions.latest(connection, match_id)
        ends_at = None if match.is_abandoned else await finality.window_end(connection, match_id)
        now = await connection.fetchval("SELECT clock_timestamp()")
    return Scored(Reading(match, log), version, ends_at, now)


async def feed_status(core: Database, match_id: int) -> FeedStatus:
    reading, version, window_ends_at, now = await as_scored(core, match_id)
    providers = [
        ProviderStatus(
            report.name,
            len(report.source.events),
            report.last_heard_at,
            (now - (stalls.behind_since(reading, report) or now)).total_seconds(),
            len(reading.missing_from(report)),
            reading.is_complete(report),
        )
        for report in reading.reports
    ]
    scorecard = version.scorecard
    return FeedStatus(
        version.number,
        scorecard.is_over,
        version.is_final,
        not (version.is_final or reading.match.is_abandoned or finality.obstacle(scorecard)),
        window_ends_at,
        reading.log.setup.fell_over_at,
        providers,
        scorecard.disputes,
        [UnknownPlayer(*key, at) for key, at in sorted(reading.unknown_players.items())],
    )


async def side_by_side(
    core: Database, match_id: int, *, only_differing: bool = False
) -> list[Comparison]:
    """Every position that any source has spoken of, in the order of play."""
    reading, version, *_ = await as_scored(core, match_id)
    differences = {report.name: reading.differences(report) for report in reading.reports}
    disputes = set(version.scorecard.disputes)
    sources = [*reading.reports, reading.rulings]

    def side(report: Report, position: str) -> Side:
        claim = report.claims.get(position)
        differs = position in differences.get(report.name, ())
        is_offered = differs and position in disputes
        return Side(
            report.name,
            report.event_at(position),
            claim.logged.revision if claim else None,
            claim.logged.received_at if claim else None,
            claim.unknown_players if claim else (),
            differs,
            reading.effect_of({position: reading.word_of(report, position)}) if is_offered else {},
        )

    said = {position for report in sources for position in report.claims}
    return [
        Comparison(
            position,
            reading.standing.get(position),
            reading.followed[position].name if position in reading.followed else None,
            position in disputes,
            [side(report, position) for report in sources],
            next_revision(reading, position),
            mark_of(reading, position),
        )
        for position in sorted(said, key=order_of_play)
        if not only_differing or any(position in each for each in differences.values())
    ]


def order_of_play(position: str) -> tuple[int, list[str]]:
    kind, *parts = position.split("/")
    stage = {"sheet": 0, "substitute": 1, "result": 3}.get(kind, 2)
    return stage, [kind, *(part.zfill(10) for part in parts)]
