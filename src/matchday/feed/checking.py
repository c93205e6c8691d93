"""Which events a match can take."""

from collections.abc import Sequence

import msgspec

from matchday.engine.errors import Invalid
from matchday.engine.scoring import StatLine, check_names, score_players
from matchday.feed.rescoring import check_range
from matchday.matches.match import Match
from matchday.sports import cricket
from matchday.sports.events import Ball, FeedEvent, PlayerStats
from matchday.sports.files import explain


def checked(match: Match, events: Sequence[FeedEvent]) -> list[FeedEvent]:
    """Refuse what could never be scored, since the log can neither drop it nor do without it."""
    scoring = match.rule_set.scoring
    try:
        # Bounds are checked on decoding, which an event made in this process has not been through.
        decoded = msgspec.json.decode(msgspec.json.encode(events), type=list[FeedEvent])
    except msgspec.ValidationError as error:
        raise Invalid("event_invalid", f"An event is impossible: {explain(error)}.") from None
    if match.rule_set.sport != "cricket" and any(isinstance(e.event, Ball) for e in decoded):
        raise Invalid("event_invalid", f"A match of {match.rule_set.sport} takes no ball events.")
    totals = [each.event for each in decoded if isinstance(each.event, PlayerStats)]
    for total in totals:
        try:
            names = [*total.stats, *total.unknown]
            check_names(total.position, "stat", names, scoring.stats or cricket.STATS)
        except ValueError as error:
            raise Invalid("unknown_stat", f"{error}.") from None
    lines = [StatLine(str(place), total.stats) for place, total in enumerate(totals)]
    for role in scoring.roles if lines else ():  # The player may not have been mapped yet.
        check_range(score_players(scoring, lines, {line.player: role for line in lines}))
    return decoded
