import pytest

from matchday.library import MatchdayError, score_file, score_stats
from tests.sports.match_file import write_match


def test_a_match_is_scored_best_first_with_what_was_left_out(tmp_path):
    scored = score_file(write_match(tmp_path), "cricket-t20-2026")
    best = scored.players[0]
    assert (best.player_id, best.side, best.points) == ("h1", "Herons", 37)
    assert sum(best.breakdown.values()) == best.points
    assert "duck" in scored.notes[0]


def test_stats_are_scored_by_role():
    stats = {"minutes": 90, "goals_scored": 1}
    assert [score_stats(stats, "fpl-2025-26", role) for role in ("DEF", "FWD")] == [8, 6]


@pytest.mark.parametrize(
    ("stats", "rules", "role", "cause"),
    [
        ({"gaols": 1}, "fpl-2025-26", "DEF", "gaols"),
        ({"rnus": 1}, "cricket-odi", "BAT", "rnus"),
        ({}, "cricket-odi", "GK", "GK"),
    ],
)
def test_a_misspelt_stat_or_role_is_refused(stats, rules, role, cause):
    with pytest.raises(MatchdayError, match=cause):
        score_stats(stats, rules, role)
