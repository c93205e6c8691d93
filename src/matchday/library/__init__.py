"""Matchday's rules as plain functions: no server, no database, no configuration.

Points and amounts are exact `Decimal`s, and amounts are in major units. Bad input raises a
`MatchdayError`, whose `code` is stable and whose text names the cause.
"""

from matchday.engine.errors import MatchdayError
from matchday.library.prizes import (
    PrizeDesign,
    PrizeTier,
    design_prizes,
    prize_table,
    read_prizes,
)
from matchday.library.standings import Standing, rank_entries, rank_file

__all__ = [
    "MatchdayError",
    "PrizeDesign",
    "PrizeTier",
    "Standing",
    "design_prizes",
    "prize_table",
    "rank_entries",
    "rank_file",
    "read_prizes",
]
