"""What a feed says about a match. Players are the provider's ids.

Events arrive over HTTP, so decoding one checks every value and bounds every size.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from matchday.engine.lineups import MAX_PLAYERS
from matchday.engine.scoring import Name, StatLine
from matchday.sports import cricket
from matchday.sports.cricket import Ball, Wicket
from matchday.sports.payload import Payload, PlayerId

__all__ = [
    "Ball",
    "Event",
    "FeedEvent",
    "PlayerStats",
    "Result",
    "Substitute",
    "TeamSheet",
    "Wicket",
    "completed",
    "is_play",
    "players_in",
    "renamed",
    "stat_lines",
]

MAX_STAT = 100_000
MAX_STATS = 100
MAX_INTEGER = 2**31 - 1  # What a PostgreSQL integer holds.


class TeamSheet(Payload, frozen=True, tag="team_sheet"):
    """The players that a side announces."""

    side: Name
    players: Annotated[tuple[PlayerId, ...], Meta(min_length=1, max_length=MAX_PLAYERS)]

    def __post_init__(self) -> None:
        if len(set(self.players)) != len(self.players):
            raise ValueError(f"the team sheet of {self.side} lists a player twice")

    @property
    def position(self) -> str:
        return f"sheet/{self.side}"


class Substitute(Payload, frozen=True, tag="substitute"):
    """A player who joins the team later, as an impact or concussion substitute does.

    A substitute fielder does not join the team, and has no such event.
    """

    side: Name
    player: PlayerId

    @property
    def position(self) -> str:
        return f"substitute/{self.player}"


class PlayerStats(Payload, frozen=True, tag="stats"):
    """A player's running totals for one period, in any sport. A revision replaces them all."""

    player: PlayerId
    stats: Annotated[
        dict[Name, Annotated[int, Meta(ge=-MAX_STAT, le=MAX_STAT)]], Meta(max_length=MAX_STATS)
    ]
    period: Annotated[int, Meta(ge=0, le=MAX_INTEGER)] = 0
    # The stats that this provider does not keep. Any other that is left out is zero.
    unknown: Annotated[tuple[Name, ...], Meta(max_length=MAX_STATS)] = ()

    @property
    def position(self) -> str:
        return f"stats/{self.period}/{self.player}"


class Result(Payload, frozen=True, tag="result"):
    """The match is over. A tie or a draw is a result with no winner."""

    no_result: bool = False
    winner: Name | None = None

    def __post_init__(self) -> None:
        if self.no_result and self.winner is not None:
            raise ValueError("a match with no result has no winner")

    @property
    def position(self) -> str:
        return "result"


Event = Ball | TeamSheet | Substitute | PlayerStats | Result


class FeedEvent(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The highest revision at a position stands. One whose `event` is null retracts it."""

    position: Annotated[str, Meta(max_length=200, pattern=r"^[^\x00-\x1f\x7f]+\Z")]
    event: Event | None
    revision: Annotated[int, Meta(ge=0, le=MAX_INTEGER)] = 0

    def __post_init__(self) -> None:
        # Otherwise one ball could stand at two positions, and count twice.
        if self.event is not None and self.position != self.event.position:
            raise ValueError(
                f"this event's position is {self.event.position!r}, not {self.position!r}"
            )

    @classmethod
    def of(cls, event: Event, revision: int = 0) -> "FeedEvent":
        return cls(event.position, event, revision)


def players_in(event: Event | None) -> list[str]:
    """Everyone whom the event names, once each."""
    match event:
        case Ball():
            return event.players
        case TeamSheet():
            return list(event.players)
        case Substitute() | PlayerStats():
            return [event.player]
        case _:
            return []


def is_play(event: Event | None) -> bool:
    """Whether it is a piece of the play that can score, which every provider has to report."""
    return isinstance(event, PlayerStats) or (isinstance(event, Ball) and not event.super_over)


def renamed(event: Event, rename: Callable[[str], str]) -> Event:
    """The event with other player ids. Raises ValueError if they make it impossible."""
    match event:
        case Ball():
            return event.renamed(rename)
        case TeamSheet():
            return TeamSheet(event.side, tuple(map(rename, event.players)))
        case Substitute() | PlayerStats():
            return replace(event, player=rename(event.player))
        case _:
            return event


def completed(event: Event | None, other: Event | None) -> Event | None:
    """`event`, with what its provider does not supply taken from another report of it."""
    if isinstance(event, Ball) and isinstance(other, Ball):
        return event.completed_by(other)
    if isinstance(event, PlayerStats) and isinstance(other, PlayerStats):
        taken = {name: other.stats[name] for name in event.unknown if name in other.stats}
        unknown = tuple(name for name in event.unknown if name in other.unknown)
        return replace(event, stats=event.stats | taken, unknown=unknown)
    return event


def stat_lines(events: Iterable[Event]) -> list[StatLine]:
    """Add up the events that stand, in any order, to one line per player and period.

    Being in the team belongs to no innings, and is counted in period 0.
    """
    balls: list[Ball] = []
    totals: list[PlayerStats] = []
    announced: set[str] = set()
    in_team: set[str] = set()
    for event in events:
        if isinstance(event, Ball):
            balls.append(event)
        elif isinstance(event, PlayerStats):
            totals.append(event)
        elif isinstance(event, TeamSheet):
            announced.update(event.players)
        elif isinstance(event, Substitute):
            in_team.add(event.player)

    tallies: defaultdict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    cricket.tally(balls, tallies)
    for player in announced:
        tallies[player, 0]["announced"] = 1
    for player in announced | in_team:
        tallies[player, 0]["in_team"] = 1
    for total in totals:
        tallies[total.player, total.period].update(total.stats)
    return [
        StatLine(player, {name: count for name, count in sorted(stats.items()) if count}, period)
        for (player, period), stats in sorted(tallies.items())
    ]
