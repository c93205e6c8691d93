"""The cases that scorers get wrong, and every edge of the shipped cricket rule sets."""

import random

import pytest

from matchday.engine.scoring import StatLine, score_players
from matchday.sports.cricket import STATS
from matchday.sports.events import Ball, Substitute, TeamSheet, Wicket, stat_lines
from matchday.sports.rule_sets import parse_rule_set, shipped_rule_set

DOT = {}


def over(*deliveries, **shared):
    fields = {"innings": 1, "over": 0, "batter": "bat", "bowler": "bowl", **shared}
    return [Ball(**{**fields, "delivery": n, **own}) for n, own in enumerate(deliveries, 1)]


def out(kind, *fielders, player="bat"):
    return {"wickets": (Wicket(player, kind, fielders),)}


def stats(events, player):
    return next((line.stats for line in stat_lines(events) if line.player == player), {})


def score(lines, name="cricket-t20-2026", roles=None):
    roles = {line.player: "AR" for line in lines} | (roles or {})
    scored = score_players(shipped_rule_set(name).scoring, lines, roles)
    return {
        player: {rule: earned / 100 for rule, earned in points.breakdown.items()}
        for player, points in scored.items()
        if points.breakdown
    }


def points(events, **options):
    return score(stat_lines(events), **options)


@pytest.mark.parametrize(
    ("balls", "maidens"),
    [
        (over(*[DOT] * 6), 1),
        (over({"byes": 4}, {"leg_byes": 1}, {"penalty": 5}, DOT, DOT, DOT), 1),
        (over({"runs": 1}, *[DOT] * 5), 0),
        (over({"wides": 1}, *[DOT] * 6), 0),
        (over({"no_balls": 1}, *[DOT] * 6), 0),
        (over(*[DOT] * 5), 0),
        (over(*[DOT] * 5, {"bowler": "other"}), 0),
        (over(*[DOT] * 5, balls_per_over=5), 1),
        (over(*[DOT] * 6, balls_per_over=8), 0),
        (over(*[DOT] * 5, miscounted_over=5), 1),
        (over(*[DOT] * 6, {"runs": 1}, miscounted_over=7), 0),
    ],
)
def test_a_maiden_is_a_whole_over_by_one_bowler_with_nothing_charged(balls, maidens):
    assert sum(line.stats.get("maidens", 0) for line in stat_lines(balls)) == maidens


def test_no_balls_are_faced_and_wides_are_not_and_both_are_charged():
    balls = over({"wides": 5}, {"no_balls": 1, "runs": 6}, {"no_balls": 1, "byes": 2}, {"byes": 4})
    assert stats(balls, "bat") == {"balls_faced": 3, "runs": 6, "sixes": 1}
    assert stats(balls, "bowl") == {
        "balls_bowled": 1,
        "balls_per_over": 6,
        "dot_balls": 1,
        "no_balls": 2,
        "runs_conceded": 13,
        "wides": 1,
    }


DUCK = {"bat": {"duck": -2}}
WICKET = {"wickets": 25}


@pytest.mark.parametrize(
    ("ball", "expected"),
    [
        (out("run_out", player="partner"), {"partner": {"duck": -2}}),
        (out("retired_hurt"), {}),
        (out("retired_not_out"), {}),
        (out("retired_out"), DUCK),
        (out("obstructing_the_field"), DUCK),
        (out("timed_out"), DUCK),
        (out("handled_the_ball"), DUCK),
        (out("hit_the_ball_twice"), DUCK),
        (out("hit_wicket"), {**DUCK, "bowl": WICKET}),
        (out("bowled"), {**DUCK, "bowl": {**WICKET, "bowled_or_lbw": 8}}),
        (out("lbw"), {**DUCK, "bowl": {**WICKET, "bowled_or_lbw": 8}}),
        (out("caught", "bowl"), {**DUCK, "bowl": {**WICKET, "catches": 8}}),
        (out("caught", None), {**DUCK, "bowl": WICKET}),
        (out("caught"), {**DUCK, "bowl": WICKET}),
        ({**out("stumped", "a"), "wides": 1}, {**DUCK, "bowl": WICKET, "a": {"stumpings": 12}}),
        (out("run_out", "a"), {**DUCK, "a": {"run_outs": 12}}),
        (out("run_out", "a", "b", "c"), {**DUCK, "b": {"run_outs": 6}, "c": {"run_outs": 6}}),
        (out("run_out", None, "a"), {**DUCK, "a": {"run_outs": 6}}),
        (out("run_out", "a", None), {**DUCK, "a": {"run_outs": 6}}),
        ({**out("run_out", "a"), "runs": 1}, {"bat": {"runs": 1}, "a": {"run_outs": 12}}),
        (
            {"wickets": (Wicket("bat", "caught", ("a",)), Wicket("next", "timed_out"))},
            {**DUCK, "next": {"duck": -2}, "bowl": WICKET, "a": {"catches": 8}},
        ),
        ({"runs": 4}, {"bat": {"runs": 4, "four_bonus": 1}}),
        ({"runs": 4, "non_boundary": True}, {"bat": {"runs": 4}}),
        ({"runs": 6, "non_boundary": True}, {"bat": {"runs": 6}}),
        ({**out("caught", "a"), "super_over": True}, {}),
        ({"runs": 6, "super_over": True}, {}),
    ],
)
def test_one_ball(ball, expected):
    assert points(over(ball)) == expected


def test_a_bowler_is_spared_the_duck_and_the_strike_rate():
    balls = over(*[DOT] * 6) + over(DOT, DOT, DOT, out("run_out"), over=1)
    assert points(balls)["bat"] == {"duck": -2, "strike_rate": -6}
    assert "bat" not in points(balls, roles={"bat": "BOWL"})


def test_economy_uses_the_match_s_balls_per_over():
    def economy(length):
        balls = [{"runs": 2}] * 12
        events = over(*balls[:length], balls_per_over=length)
        events += over(*balls[length:], over=2, balls_per_over=length)
        return points(events)["bowl"]["economy"]

    assert [economy(5), economy(6)] == [-2, -6]


def test_a_substitute_is_in_the_team_once():
    events = [TeamSheet("Otters", ("a",)), Substitute("Otters", "b"), Substitute("Otters", "a")]
    assert points(events) == {"a": {"in_team": 4}, "b": {"in_team": 4}}
    assert "announced" not in stats(events, "b")


def test_a_test_counts_milestones_per_innings_and_catches_per_match():
    lines = [StatLine("p", {"runs": 60, "wickets": 3, "catches": 2}, innings) for innings in (1, 3)]
    lines.append(StatLine("q", {"runs": 9, "dismissed": 1}, 1))
    lines.append(StatLine("q", {"dismissed": 1, "maidens": 4}, 3))
    assert score(lines, "cricket-test") == {
        "p": {"runs": 120, "milestone": 8, "wickets": 96, "catches": 32, "three_catches": 4},
        "q": {"runs": 9, "duck": -4},
    }


def test_dot_balls_can_score_singly_or_in_threes():
    rules = parse_rule_set("""
        name = "dots"
        sport = "cricket"
        scoring.roles = ["BOWL"]
        scoring.rules = [
            { name = "each", stat = "dot_balls", points = 1 },
            { name = "threes", stat = "dot_balls", points = 1, every = 3 },
        ]
    """)
    balls = over(DOT, {"leg_byes": 1}, {"wides": 1}, DOT, {"runs": 1}, DOT, out("bowled"))
    scored = score_players(rules.scoring, stat_lines(balls), {})
    assert scored["bowl"].breakdown == {"each": 500, "threes": 100}


# A rate in tenths, and its points: each edge of each band, and a tenth across it.
@pytest.mark.parametrize(
    ("name", "rule", "edges"),
    [
        ("t20-2020", "strike_rate", "499:-6 500:-4 599:-4 600:-2 700:-2 701:0 2000:0"),
        ("t20-2020", "economy", "39:6 40:4 49:4 50:2 60:2 61:0 89:0 90:-2 100:-2 101:-4"),
        ("t20-2020", "economy", "110:-4 111:-6"),
        ("t20-2026", "strike_rate", "499:-6 500:-4 599:-4 600:-2 699:-2 700:0"),
        ("t20-2026", "strike_rate", "1299:0 1300:2 1499:2 1500:4 1699:4 1700:6"),
        ("t20-2026", "economy", "49:6 50:4 59:4 60:2 69:2 70:0"),
        ("t20-2026", "economy", "99:0 100:-2 109:-2 110:-4 119:-4 120:-6"),
        ("odi", "strike_rate", "299:-6 300:-4 399:-4 400:-2 500:-2 501:0"),
        ("odi", "strike_rate", "999:0 1000:2 1200:2 1201:4 1400:4 1401:6"),
        ("odi", "economy", "24:6 25:4 34:4 35:2 45:2 46:0 69:0 70:-2 80:-2 81:-4 90:-4 91:-6"),
        ("t10", "strike_rate", "599:-6 600:-4 699:-4 700:-2 800:-2 801:0"),
        ("t10", "strike_rate", "1499:0 1500:2 1700:2 1701:4 1900:4 1901:6"),
        ("t10", "economy", "69:6 70:4 79:4 80:2 90:2 91:0"),
        ("t10", "economy", "139:0 140:-2 150:-2 151:-4 160:-4 161:-6"),
    ],
)
def test_band_edges(name, rule, edges):
    for edge in edges.split():
        tenths, expected = map(int, edge.split(":"))
        line = {"runs": tenths, "balls_faced": 1000, "runs_conceded": tenths, "balls_bowled": 60}
        line |= {"balls_per_over": 6, "overs_bowled": 10}
        assert score([StatLine("p", line)], f"cricket-{name}")["p"].get(rule, 0) == expected, edge


@pytest.mark.parametrize(
    ("name", "faced", "bowled"),
    [("t20-2020", 10, 12), ("t20-2026", 10, 12), ("odi", 20, 30), ("t10", 5, 6)],
)
def test_rates_need_a_minimum_of_balls(name, faced, bowled):
    def rules_after(count):
        balls = [Ball(1, n // 6, n % 6 + 1, "bat", "bowl") for n in range(count)]
        return {rule for own in points(balls, name=f"cricket-{name}").values() for rule in own}

    assert "strike_rate" in rules_after(faced) - rules_after(faced - 1)
    assert "economy" in rules_after(bowled) - rules_after(bowled - 1)


def test_stat_lines_do_not_depend_on_order_and_hold_exactly_the_listed_stats():
    wickets = [out("bowled"), out("lbw"), out("caught", "a"), out("stumped", "a")]
    wickets += [out("run_out", "a"), out("run_out", "a", "b")]
    events = [TeamSheet("Otters", ("bat",)), *over(*wickets)]
    events += over({"runs": 4}, {"runs": 6}, {"wides": 1}, {"no_balls": 1}, over=1, innings=2)
    lines = stat_lines(events)
    assert {stat for line in lines for stat in line.stats} == set(STATS)
    for seed in range(10):
        assert repr(stat_lines(random.Random(seed).sample(events, len(events)))) == repr(lines)
