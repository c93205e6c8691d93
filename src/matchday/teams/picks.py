"""A team as users send and see it, and as it is stored."""

from typing import Annotated

import msgspec
from msgspec import Meta

from matchday.engine.errors import Invalid
from matchday.engine.lineups import MAX_PLAYERS, make_lineup
from matchday.matches.match import Match

PlayerIds = Annotated[list[str], Meta(max_length=MAX_PLAYERS)]


class Picks(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    players: PlayerIds
    captain: str
    vice_captain: str
    backups: PlayerIds = []


def encode(match: Match, picks: Picks) -> tuple[bytes, bytes]:
    """Check the picks against the match's rules, and return the lineup and the backups."""
    rules, index_of = match.team_rules, match.index_of
    try:
        picked = [index_of[player_id] for player_id in picks.players]
        captain, vice = index_of[picks.captain], index_of[picks.vice_captain]
        backups = [index_of[player_id] for player_id in picks.backups]
    except KeyError as error:
        raise Invalid("unknown_player", f"{error.args[0]!r:.60} is not in this match.") from None
    lineup = make_lineup(rules, match.players, picked, captain, vice)
    if len(backups) > rules.backups:
        raise Invalid("too_many_backups", f"Name at most {rules.backups} backups.")
    if backups and len({*picked, *backups}) != len(picked) + len(backups):
        raise Invalid("player_repeated", "A backup is in the team already, or is named twice.")
    return lineup, bytes(backups)


def decode(match: Match, lineup: bytes, backups: bytes = b"") -> Picks:
    players = [match.players[index].id for index in lineup]
    return Picks(players, players[0], players[1], [match.players[index].id for index in backups])
