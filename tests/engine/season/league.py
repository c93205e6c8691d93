"""A small made-up league. Player 304 is the fourth midfielder, and plays for club 4."""

from matchday.engine.season.squads import Listing, Picks
from matchday.sports.rule_sets import shipped_rule_set

RULES = shipped_rule_set("fpl-2025-26").season
ROLES = {1: "GK", 2: "DEF", 3: "MID", 4: "FWD"}
MARKET = {
    100 * kind + club: Listing(role, f"Club {club}", 60)
    for kind, role in ROLES.items()
    for club in range(1, 21)
}
# 3-4-3, with a keeper, a midfielder and two defenders on the bench. It costs 90.0.
PLAYERS = (101, 202, 203, 204, 305, 306, 307, 308, 409, 410, 411, 112, 313, 214, 215)
PICKS = Picks(PLAYERS, captain=409, vice_captain=305)
