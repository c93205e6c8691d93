from fractions import Fraction

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matchday.engine.errors import Invalid
from matchday.engine.scoring import (
    PlayerPoints,
    Range,
    Scoring,
    StatLine,
    rules_needing_roles,
    score_players,
)


def scoring(*rules):
    named = [{"name": "rule", "stat": "x", **rule} for rule in rules]
    return msgspec.convert({"roles": ["A", "B"], "rules": named}, Scoring)


def total(rule, *periods, role="A"):
    lines = [StatLine("p", stats, period) for period, stats in enumerate(periods)]
    return score_players(scoring(rule), lines, {"p": role} if role else {})["p"].total


@pytest.mark.parametrize(("count", "points"), [(0, 0), (2, 0), (3, 50), (8, 100), (-5, -50)])
def test_only_whole_lots_score(count, points):
    assert total({"points": "0.5", "every": 3}, {"x": count}) == points


@pytest.mark.parametrize(("count", "points"), [(29, 0), (30, 400), (99, 800), (250, 1600)])
def test_only_the_highest_step_counts_in_whatever_order_they_are_listed(count, points):
    steps = [{"at_least": n, "points": p} for n, p in [(50, 8), (100, 16), (30, 4)]]
    assert total({"steps": steps}, {"x": count}) == points


def test_points_follow_the_role():
    by_role, one_role = {"points": {"A": 6, "B": 4}}, {"points": 1, "roles": ["B"]}
    assert [total(by_role, {"x": 2}, role=role) for role in ("A", "B", None)] == [1200, 800, 0]
    assert [total(one_role, {"x": 2}, role=role) for role in ("A", "B", None)] == [0, 200, 0]
    rules = scoring({**by_role, "name": "a"}, {"points": 1}, {**one_role, "name": "b"})
    assert rules_needing_roles(rules) == ["a", "b"]


def test_a_role_that_the_rules_do_not_know_is_refused():
    with pytest.raises(Invalid, match="Player p has the role 'C'"):
        total({"points": 1}, {"x": 1}, role="C")


def test_every_condition_must_hold():
    rule = {"points": 1, "when": {"y": {"at_least": 60}, "z": {"at_most": 0}}}
    assert total(rule, {"x": 1, "y": 60}) == 100
    assert total(rule, {"x": 1, "y": 59}) == total(rule, {"x": 1, "y": 60, "z": 1}) == 0


def test_a_rule_looks_at_each_period_unless_its_scope_is_the_match():
    rule = {"steps": [{"at_least": 3, "points": 4}]}
    assert [total(rule, {"x": n}, {"x": n}) for n in (2, 3)] == [0, 800]
    assert [total({**rule, "scope": "match"}, {"x": n}, {"x": n}) for n in (2, 3)] == [400, 400]


def test_the_factor_of_a_rate_is_not_added_up_over_periods():
    bands = [{"at_least": 6, "at_most": 6, "points": 1}]
    innings = {"x": 12, "balls": 12, "over": 6}
    rule = {"per": "balls", "times": "over", "bands": bands, "scope": "match"}
    assert total(rule, innings, innings) == 100


def test_lines_of_one_period_and_rules_of_one_name_add_up():
    rules = scoring({"points": 1, "every": 2}, {"stat": "y", "points": -3})
    lines = [StatLine("p", {"x": 1}), StatLine("q", {}), StatLine("p", {"x": 1, "y": 1})]
    assert score_players(rules, lines, {}) == {
        "p": PlayerPoints(-200, {"rule": -200}),
        "q": PlayerPoints(0, {}),
    }
    assert lines[0].stats == {"x": 1}


def test_there_is_no_rate_over_nothing():
    assert total({"per": "y", "bands": [{"at_least": 0, "points": 1}]}, {"x": 5}) == 0


COMPARISONS = {
    "at_least": Fraction.__ge__,
    "above": Fraction.__gt__,
    "at_most": Fraction.__le__,
    "below": Fraction.__lt__,
}


@given(
    st.sampled_from(list(COMPARISONS)), st.integers(0, 30), st.integers(1, 60), st.integers(-1, 1)
)
def test_rates_are_compared_as_exact_fractions(kind, tenths, balls, nudge):
    runs = tenths * balls // 10 + nudge
    rule = {"per": "balls", "bands": [{kind: f"{tenths}e-1", "points": 1}]}
    inside = COMPARISONS[kind](Fraction(runs, balls), Fraction(tenths, 10))
    assert total(rule, {"x": runs, "balls": balls}) == 100 * inside


@st.composite
def ranges(draw):
    low = draw(st.integers(0, 3))
    edges = {draw(st.sampled_from(["at_least", "above"])): low}
    edges[draw(st.sampled_from(["at_most", "below"]))] = low + draw(st.integers(1, 2))
    return msgspec.convert(
        dict(draw(st.sets(st.sampled_from([*edges.items()]), min_size=1))), Range
    )


@given(ranges(), ranges())
def test_ranges_overlap_when_some_value_is_in_both(first, second):
    shared = any(first.holds(halves, 2) and second.holds(halves, 2) for halves in range(-2, 13))
    assert first.overlaps(second) == shared
