import re
from pathlib import Path

import msgspec
import pytest

from matchday.engine.errors import Invalid, NotFound, TooLarge
from matchday.engine.rules import RuleSet
from matchday.engine.scoring import score_players
from matchday.sports.cricket import STATS
from matchday.sports.events import PlayerStats, stat_lines
from matchday.sports.rule_sets import (
    SHIPPED,
    load_rule_set,
    parse_rule_set,
    shipped_names,
    shipped_rule_set,
)

T20 = (SHIPPED / "cricket-t20-2026.toml").read_text(encoding="utf-8")
MANUAL = (Path(__file__).parents[2] / "docs" / "rule-sets.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_rule_set_survives_json_and_says_what_is_confirmed(name):
    rules = shipped_rule_set(name)
    stored = msgspec.json.encode(rules)
    restored = msgspec.json.decode(stored, type=RuleSet)
    assert (restored, msgspec.json.encode(restored), rules.name) == (rules, stored, name)
    assert "confirmed" in (SHIPPED / f"{name}.toml").read_text(encoding="utf-8").lower()
    assert f"`{name}`" in MANUAL


def test_the_manual_lists_every_cricket_stat():
    assert [stat for stat in STATS if f"`{stat}`" not in MANUAL] == []


def test_a_new_sport_needs_only_the_manual_s_toml_and_stat_lines():
    (example,) = re.findall(r'```toml\n(name = "kabaddi".*?)```', MANUAL, re.DOTALL)
    rules = parse_rule_set(example)
    events = [
        PlayerStats("raider", {"raids": 10, "raid_points": 7, "tackles": 1}, period=1),
        PlayerStats("raider", {"raids": 4, "raid_points": 5}, period=2),
        PlayerStats("defender", {"tackles": 3}, period=1),
    ]
    roles = {"raider": "RAID", "defender": "DEF"}
    scored = score_players(rules.scoring, stat_lines(events), roles)
    assert scored["raider"].breakdown == {
        "raid_points": 3000,
        "tackles": 600,
        "super_ten": 800,
        "raid_rate": 200,
    }
    assert scored["defender"].total == 1200
    assert rules.team.size == 7


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("points = 25", "pionts = 25", "unknown field `pionts`"),
        ("points = 25", "", "rule 'wickets': give exactly one of points, steps and bands"),
        ("points = 25", "points = 0.125", "rule 'wickets': points must be a multiple of 0.01"),
        ("points = 25", "points = nan", "out of range"),
        ("points = 25", "points = 1e999999", "out of range"),
        ("points = 25", "points = 25000", "within 10000 of zero"),
        ("points = 25", 'points = "lots"', "scoring.rules[7].points"),
        ("points = 25", "points = 25\nevery = 0", "every must be at least 1"),
        ("points = 25", 'points = 25\nper = "runs"', "per goes with bands"),
        ("points = 25", "points = { BOWLER = 25 }", "role 'BOWLER', which is not one of WK"),
        ("points = 25", "points = 2,5", "not valid TOML"),
        ('stat = "sixes"', 'stat = "sixs"', "rule 'six_bonus' names the stat 'sixs'"),
        ('per = "balls_faced"', 'per = "balls"', "the stat 'balls'"),
        ("when = { runs =", "when = { run =", "the stat 'run'"),
        ("{ at_most = 0 }", "{}", "a range needs"),
        ('roles = ["WK", "BAT", "AR"]', 'roles = ["WK", "BTA"]', "the role 'BTA'"),
        ("{ below = 50,", "{ at_most = 50,", "'at most 50' and 'at least 50 and below 60' overlap"),
        ("at_least = 50, below = 60", "at_least = 60, below = 50", "no value is at least 60"),
        ("at_least = 50, below = 60", "at_least = 50, above = 50", "give one of at_least and"),
        ("at_least = 30,", "at_least = 50,", "each step needs its own at_least"),
        ('scope = "match"', 'scope = "innings"', "'innings'"),
        ("WK = [1, 4]", "KW = [1, 4]", "[team] names the role 'KW'"),
        ("WK = [1, 4], ", "", "[scoring] names the role 'WK'"),
        ("vice_captain = 1.5", "vice_captain = 1.555", "multiple of 0.01"),
        ("credits = 100", "credits = nan", "credits"),
        ('sport = "cricket"', 'sport = "criket"', "`stats`, as the sport is 'criket'"),
        ('name = "cricket-t20-2026"', 'name = "a\\u0000"', "`name`"),
        ('name = "runs"', 'name = ""', "some text, on one line - at `scoring.rules[1].name`"),
    ],
)
def test_a_mistake_is_named(right, wrong, cause):
    assert right in T20
    with pytest.raises(Invalid) as refusal:
        parse_rule_set(T20.replace(right, wrong, 1))
    assert cause in refusal.value.detail


def test_a_rule_set_past_the_limit_is_refused():
    with pytest.raises(TooLarge):
        parse_rule_set(T20 + "#" * 1_000_000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_the_command_line_s_loader_reads_a_path(tmp_path, encoding):
    path = tmp_path / "house.toml"
    path.write_text(T20, encoding=encoding, newline="\r\n")
    assert load_rule_set(str(path)) == load_rule_set("cricket-t20-2026")
    for name in (str(path), str(path.with_suffix("")), "../rules/cricket-odi"):
        with pytest.raises(NotFound, match="The shipped ones are cricket-odi"):
            shipped_rule_set(name)


def test_a_wrong_name_and_a_wrong_path_are_told_apart():
    with pytest.raises(NotFound, match="no rule set 'cricket-t20'"):
        load_rule_set("cricket-t20")
    with pytest.raises(NotFound, match=r"no file house\.toml"):
        load_rule_set("house.toml")
