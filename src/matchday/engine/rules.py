"""A rule set: everything that an operator can change about a game without touching code."""

import msgspec

from matchday.engine.lineups import TeamRules
from matchday.engine.scoring import Name, Scoring, check_names
from matchday.engine.season.rules import SeasonRules


class RuleSet(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Stored as JSON with the match or season that uses it, and in evidence bundles."""

    name: Name
    sport: Name
    scoring: Scoring
    team: TeamRules | None = None  # Needed for match contests.
    season: SeasonRules | None = None  # Needed for season play.

    def __post_init__(self) -> None:
        if self.team is not None:
            check_names("[team]", "role", self.team.roles, self.scoring.roles)
            check_names("[scoring]", "role", self.scoring.roles, self.team.roles)
        if self.season is not None:
            check_names("[season]", "role", self.season.roles, self.scoring.roles)
