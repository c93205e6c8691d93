"""Matchday's rules as plain functions: no server, no database, no configuration.

Points and amounts are exact `Decimal`s, and amounts are in major units. Bad input raises a
`MatchdayError`, whose `code` is stable and whose text names the cause.
"""

import importlib
from typing import TYPE_CHECKING

from matchday.engine.errors import MatchdayError

__all__ = [
    "FileScores",
    "MatchdayError",
    "PlayerScore",
    "PrizeDesign",
    "PrizeTier",
    "Standing",
    "design_prizes",
    "prize_table",
    "rank_entries",
    "rank_file",
    "read_prizes",
    "score_file",
    "score_stats",
]

if TYPE_CHECKING:
    from matchday.library.points import FileScores, PlayerScore, score_file, score_stats
    from matchday.library.prizes import (
        PrizeDesign,
        PrizeTier,
        design_prizes,
        prize_table,
        read_prizes,
    )
    from matchday.library.standings import Standing, rank_entries, rank_file
else:

    def __getattr__(name):
        """Load the lightest module that has the name: only prizes need NumPy, and ranks Numba."""
        if name in __all__:
            for part in ("points", "prizes", "standings"):
                if found := getattr(importlib.import_module(f"{__name__}.{part}"), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
