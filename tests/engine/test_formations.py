from decimal import Decimal
from typing import NamedTuple

import pytest

from matchday.engine.formations import Formation, find_fault


class Player(NamedTuple):
    role: str
    side: str
    credits: int


FOUR = Formation(
    size=4, roles={"GK": (1, 1), "DEF": (1, 2), "FWD": (0, 2)}, max_per_side=3, credits=Decimal(30)
)


def picks(roles, sides="AABB", costs=(75, 75, 75, 75)):
    return [Player(*own) for own in zip(roles.split(), sides, costs, strict=False)]


def test_picks_on_every_limit_are_legal():
    assert find_fault(FOUR, picks("GK DEF DEF FWD", "AAAB")) is None


@pytest.mark.parametrize(
    ("picked", "code", "detail"),
    [
        (picks("GK DEF FWD"), "wrong_size", "Pick 4 players, not 3."),
        (picks("GK GK DEF FWD"), "role_limit", "of role GK, not 2."),
        (picks("GK DEF DEF DEF"), "role_limit", "Pick 1 to 2 of role DEF, not 3."),
        (picks("GK DEF DEF FWD", "BBBB"), "side_limit", "Pick at most 3 players from B, not 4."),
        (
            picks("GK DEF DEF FWD", costs=(75, 75, 75, 76)),
            "over_budget",
            "These players cost 30.1 credits, and the limit is 30.",
        ),
    ],
)
def test_a_broken_limit_is_named(picked, code, detail):
    fault = find_fault(FOUR, picked)
    assert fault.code == code
    assert detail in fault.detail


def test_sides_and_credits_are_free_unless_limited():
    free = Formation(size=4, roles=FOUR.roles)
    assert find_fault(free, picks("GK DEF DEF FWD", "AAAA", [900] * 4)) is None


@pytest.mark.parametrize(
    ("size", "roles"),
    [(0, {"GK": (0, 1)}), (2, {"GK": (3, 2)}), (2, {"GK": (-1, 2)}), (2, {"GK": (3, 4)}), (2, {})],
)
def test_a_formation_that_nobody_can_meet_is_refused(size, roles):
    with pytest.raises(ValueError, match="role"):
        Formation(size=size, roles=roles)
