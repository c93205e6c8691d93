import csv
import json
import os

import pytest

from tests.command import matchday
from tests.sports.match_file import write_match

ROLES = "player_id,role\no1,BAT\no2,WK\no3,AR\nh1,BOWL\nh2,WK\nh3,BAT\n"
STATS = """\
element,fixture,position,minutes,goals_scored,assists,clean_sheets,goals_conceded,own_goals,\
penalties_saved,penalties_missed,yellow_cards,red_cards,saves,bonus
9,1,GK,90,0,0,0,3,0,1,0,0,0,7,2
9,2,GK,59,1,0,0,1,0,0,0,1,0,2,0
"""


def points(file, rules, *options, **more):
    return matchday("points", file, "--rules", rules, *options, **more)


def test_a_match_is_scored_and_a_player_with_no_role_is_named(tmp_path):
    (roles := tmp_path / "roles.csv").write_text(ROLES)
    run = points(write_match(tmp_path), "cricket-t20-2026", "--players", roles, "--format", "csv")
    assert run.stdout == "player_id,points\nh1,37\no1,10\nh2,10\no3,4\nh3,4\nh4,4\no2,2\n"
    assert "has no role for Impact (h4)." in run.stderr


def test_without_roles_it_says_which_rules_were_left_out(tmp_path):
    run = points(write_match(tmp_path), "cricket-t20-2020", "--format", "json", "--breakdown")
    rows = {row["player_id"]: row for row in json.loads(run.stdout)}
    assert (rows["o2"]["points"], rows["h1"]["wickets"], rows["h1"]["catches"]) == (4, 25, 8)
    assert "not applied: duck, strike_rate." in run.stderr


def test_people_see_names_and_nothing_heavy_is_imported(tmp_path):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    run = points(write_match(tmp_path), "cricket-t20-2026", env=environment)
    assert run.stdout.splitlines()[2].split() == ["h1", "Seamer", "Herons", "37"]
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert imported & {"msgspec", "numpy", "numba", "pyarrow", "asyncpg"} == {"msgspec"}


def test_football_is_scored_per_fixture(tmp_path):
    (stats := tmp_path / "stats.csv").write_text(STATS)
    assert json.loads(points(stats, "fpl-2024-25", "--format", "json").stdout) == [
        {"player_id": 9, "fixture": 1, "points": 10},
        {"player_id": 9, "fixture": 2, "points": 10},
    ]


@pytest.mark.parametrize(
    ("file", "rules", "cause"),
    [
        ("77.json", "fpl-2024-25", "fpl-2024-25 is for football"),
        ("stats.csv", "cricket-odi", "stats.csv is not a Cricsheet match"),
        ("stats.csv", "fpl-2025-26", "has no column defensive_contribution"),
    ],
)
def test_a_file_that_does_not_suit_the_rules_is_refused(tmp_path, file, rules, cause):
    write_match(tmp_path)
    (tmp_path / "stats.csv").write_text(STATS)
    run = points(tmp_path / file, rules)
    assert (run.returncode, run.stdout) == (1, "")
    assert cause in run.stderr


@pytest.mark.parametrize("name", ["2025-26", "2024-25-gw33-as-published"])
def test_both_layouts_of_football_stats_give_the_official_points(reference_data, name):
    path = reference_data / "football" / "stats" / f"{name}.csv"
    with path.open(encoding="utf-8", newline="") as file:
        official = {
            (row["element"], row["fixture"], row["total_points"])
            for row in csv.DictReader(file)
            if row.get("position") != "AM"
        }
    run = points(path, f"fpl-{name[:7]}", "--format", "csv")
    assert {tuple(line.split(",")) for line in run.stdout.splitlines()[1:]} == official
