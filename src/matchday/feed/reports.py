"""One source's report of a match: its last word at each position, in our ids and side names."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from matchday.feed.log import Logged, Source
from matchday.sports.events import Event, Result, Substitute, TeamSheet, players_in, renamed

NOBODY = "nobody:"  # Starts the id of somebody who took part, and whom no user can pick.
RESULT = Result().position


class Claim(NamedTuple):
    event: Event | None  # None where the source has retracted what it said.
    logged: Logged  # As it was sent.
    unknown_players: tuple[str, ...] = ()  # In the source's ids.

    @property
    def mark(self) -> str:
        """Changes when the claim does, whether by a revision or by a mapping."""
        return hashlib.sha256(msgspec.json.encode(self.event, order="sorted")).hexdigest()[:16]


@dataclass(frozen=True)
class Report:
    source: Source
    claims: dict[str, Claim]

    @property
    def name(self) -> str:
        return self.source.name

    @cached_property
    def is_over(self) -> bool:
        return self.event_at(RESULT) is not None

    @cached_property
    def last_heard_at(self) -> datetime | None:
        return max((each.received_at for each in self.source.events), default=None)

    def event_at(self, position: str) -> Event | None:
        claim = self.claims.get(position)
        return claim.event if claim else None


def report_of(source: Source, sides: Mapping[str, str]) -> Report:
    """`sides` has the side of each of the match's players."""
    ours = _Ids(source, sides)
    claims: dict[str, Claim] = {}
    for position, group in groupby(source.events, lambda each: each.position):
        revisions = list(group)
        last = revisions[-1]
        # A retraction names its position in the source's terms. What it retracts gives ours.
        said = next((each.event for each in reversed(revisions) if each.event), None)
        claim = Claim(None, last)
        if said is not None:
            event, unknown = ours.translate(said)
            position = event.position
            if last.event is not None:
                claim = Claim(event, last, unknown)
        # Two positions become one where a side is spelt in two ways, or a player has two ids.
        if position not in claims or _weight(claim) > _weight(claims[position]):
            claims[position] = claim
    return Report(source, claims)


def _weight(claim: Claim) -> tuple[bool, int, str]:
    return claim.event is not None, claim.logged.revision, claim.logged.position


class _Ids(dict[str, str | None]):
    """Our id for each of a source's, or None where it is unknown."""

    def __init__(self, source: Source, sides: Mapping[str, str]) -> None:
        self._source = source
        self._sides = sides

    def __missing__(self, theirs: str) -> str | None:
        ours = self._source.mapping.get(theirs, theirs if self._source.uses_our_ids else "")
        if ours is None:
            ours = f"{NOBODY}{theirs}"
        self[theirs] = ours if ours in self._sides or ours.startswith(NOBODY) else None
        return self[theirs]

    def translate(self, event: Event) -> tuple[Event, tuple[str, ...]]:
        named = players_in(event)
        unknown = tuple([player for player in named if self[player] is None])
        if any(self[player] != player for player in named):
            try:
                event = renamed(event, lambda player: self[player] or self._stranger(player))
            except ValueError:  # A wrong mapping has made one player of two.
                times = Counter(self[player] for player in named)
                unknown = tuple(p for p in named if self[p] is None or times[self[p]] > 1)
                event = renamed(
                    event, lambda p: self._stranger(p) if p in unknown else str(self[p])
                )
        if isinstance(event, TeamSheet | Substitute):
            sides = Counter(self._sides[p] for p in players_in(event) if p in self._sides)
            event = replace(
                event, side=max(sorted(sides), key=sides.__getitem__, default=event.side)
            )
        return event, unknown

    def _stranger(self, theirs: str) -> str:
        return f"?{self._source.name}:{theirs}"
