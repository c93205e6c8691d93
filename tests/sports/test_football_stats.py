import pytest

from matchday.engine.errors import Invalid
from matchday.sports.football_stats import STATS, fixture_points, read_stats
from matchday.sports.rule_sets import shipped_rule_set

SCORING = shipped_rule_set("fpl-2025-26").scoring


def write_stats(folder, rows, without=()):
    """Each row is what differs from 90 quiet minutes by a midfielder in fixture 1."""
    usual = {"gw": 1, "fixture": 1, "element": 0, "element_type": 3}
    usual |= dict.fromkeys(STATS, 0) | {"minutes": 90}
    header = [name for name in usual if name not in without]
    full = [usual | {"element": number} | row for number, row in enumerate(rows, 1)]
    lines = [header, *([str(row[name]) for name in header] for row in full)]
    path = folder / "stats.csv"
    path.write_text("\n".join(map(",".join, lines)))
    return path


@pytest.mark.parametrize(
    ("season", "row", "points"),
    [
        ("2023-24", {"element_type": "GKP", "goals_scored": 1, "saves": 5}, 9),
        ("2024-25", {"element_type": "gk", "goals_scored": 1, "goals_conceded": 5}, 10),
        ("2024-25", {"element_type": 2, "defensive_contribution": 20, "minutes": 59}, 1),
        ("2025-26", {"element_type": 2, "defensive_contribution": 20, "minutes": 60}, 4),
        ("2026-27", {"defensive_contribution": 11, "goals_conceded": 4}, 2),
        ("2026-27", {"minutes": 0, "red_cards": 1}, -3),
    ],
)
def test_points(tmp_path, season, row, points):
    lines = read_stats(write_stats(tmp_path, [row]))
    assert fixture_points(shipped_rule_set(f"fpl-{season}").scoring, lines)[0].total == points * 100


@pytest.mark.parametrize("without", [(), ("bonus",)])
def test_a_missing_bonus_comes_from_bps_among_those_who_played(tmp_path, without):
    rows = [{"bps": 9}, {"bps": 9}, {"bps": -1}, {"bps": -2}, {"minutes": 0}]
    path = write_stats(tmp_path, [row | {"bonus": ""} for row in rows], without)
    assert [line.stats["bonus"] for line in read_stats(path, SCORING)] == [3, 3, 1, 0, 0]


def test_copies_postponements_and_assistant_managers_are_left_out(tmp_path):
    rows = [{"minutes": 0}, {"element": 1, "gw": 9}, {"element": 1, "gw": 9}]
    path = write_stats(tmp_path, [*rows, {"element_type": "AM"}, {"element_type": 5}])
    assert [(line.player, line.gameweek) for line in read_stats(path)] == [(1, 9)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{}, {"element_type": "Winger"}], "row 3: the position is 'Winger'"),
        ([{}, {"assists": -1}], "row 3: assists cannot be negative"),
        ([{}, {"saves": ""}], "row 3: saves is blank"),
        ([{}, {"bonus": ""}], "row 3: bonus is blank"),
        ([{}, {"element": 1, "assists": 1}], "row 3: player 1 has another, different row"),
        ([{}, {"element": 1, "fixture": 2, "element_type": 4}], "is a FWD here and a MID above"),
        ([], "no players' rows"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, rows, cause):
    with pytest.raises(Invalid, match=cause):
        read_stats(write_stats(tmp_path, rows))


def test_a_stat_that_the_rules_score_is_never_taken_to_be_zero(tmp_path):
    path = write_stats(tmp_path, [{}], without=["defensive_contribution"])
    with pytest.raises(Invalid, match="defensive_contribution"):
        read_stats(path, SCORING)
    with pytest.raises(Invalid, match="defensive_contribution"):
        fixture_points(SCORING, read_stats(path))
