from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matchday.engine.backups import NOBODY, bring_in_backups
from matchday.engine.errors import Invalid
from matchday.engine.formations import find_fault
from matchday.engine.lineups import TeamRules, make_lineup
from tests.engine.test_formations import Player

LIMITS = {"size": 4, "roles": {"WK": (1, 1), "BAT": (1, 3), "BOWL": (0, 2)}, "max_per_side": 3}
RULES = TeamRules(**LIMITS, credits=Decimal(36), captain=Decimal(2), vice_captain=Decimal("1.5"))
PLAYERS = [
    Player("BAT", "A", 80),  # 0: the captain.
    Player("BAT", "A", 90),  # 1: the vice-captain.
    Player("WK", "A", 80),  # 2
    Player("BOWL", "B", 100),  # 3
    Player("BAT", "B", 80),  # 4: fits anywhere but behind the stumps.
    Player("BAT", "B", 80),  # 5: the same.
    Player("WK", "B", 80),  # 6
    Player("BAT", "B", 150),  # 7: too dear for any place.
    Player("BOWL", "A", 80),  # 8: a fourth from side A, in place of 3.
]
LINEUP = bytes([0, 1, 2, 3])


def apply_backups(rules, players, lineup, backups, announced, left_out):
    marks = [
        False if each in left_out else each in announced or None for each in range(len(players))
    ]
    rows = (np.array([row], np.uint8) for row in ([*lineup], [*backups, NOBODY]))
    return bring_in_backups(rules, players, *rows, marks)[0].tobytes()


def with_backups(backups, left_out, unannounced=()):
    announced = set(range(len(PLAYERS))) - {*left_out, *unannounced}
    return list(apply_backups(RULES, PLAYERS, LINEUP, bytes(backups), announced, set(left_out)))


@given(st.permutations(range(4)))
def test_the_order_of_picking_does_not_change_the_lineup(picked):
    assert make_lineup(RULES, PLAYERS, picked, captain=3, vice=1) == bytes([3, 1, 0, 2])


def test_the_armbands_lead_the_weights():
    assert RULES.weights == [200, 150, 100, 100]


@pytest.mark.parametrize(
    ("picked", "captain", "vice", "code"),
    [
        ([0, 1, 2, 2], 0, 1, "player_repeated"),
        ([0, 1, 2], 0, 1, "wrong_size"),
        ([0, 1, 2, 7], 0, 1, "over_budget"),
        ([0, 1, 2, 3], 0, 0, "bad_armbands"),
        ([0, 1, 2, 3], 4, 1, "bad_armbands"),
        ([0, 1, 2, 3], 0, 4, "bad_armbands"),
    ],
)
def test_an_illegal_team_is_refused_by_name(picked, captain, vice, code):
    with pytest.raises(Invalid) as refusal:
        make_lineup(RULES, PLAYERS, picked, captain, vice)
    assert refusal.value.code == code


@pytest.mark.parametrize("captain", ["0", "-1", "10.01"])
def test_a_multiplier_out_of_range_is_refused(captain):
    with pytest.raises(ValueError, match="multiplier"):
        TeamRules(**LIMITS, captain=Decimal(captain), vice_captain=Decimal(1))


@pytest.mark.parametrize(
    ("backups", "left_out", "lineup"),
    [
        pytest.param([4, 5], [], [0, 1, 2, 3], id="nobody is left out"),
        pytest.param([5, 4], [0], [5, 1, 2, 3], id="the first backup inherits the armband"),
        pytest.param([4], [0, 1, 3], [4, 1, 2, 3], id="the captain before anyone"),
        pytest.param([4], [1, 3], [0, 4, 2, 3], id="the vice-captain before a dearer player"),
        pytest.param([5, 4], [0, 1], [5, 4, 2, 3], id="a backup is used once"),
        pytest.param([4, 6], [2], [0, 1, 3, 6], id="role limits hold, and the rest stay sorted"),
        pytest.param([7, 4], [0], [4, 1, 2, 3], id="the budget holds"),
        pytest.param([8], [3], [0, 1, 2, 3], id="the side limit holds"),
        pytest.param([6, 4], [0, 2], [4, 1, 3, 6], id="a backup passed over can serve later"),
        pytest.param([4, 5], [0, 4], [5, 1, 2, 3], id="a backup who is left out does not play"),
    ],
)
def test_backups_replace_players_left_off_the_team_sheet(backups, left_out, lineup):
    assert with_backups(backups, left_out) == lineup


def test_after_the_armbands_the_dearest_player_is_replaced_first():
    lineup = make_lineup(RULES, PLAYERS, [0, 1, 2, 4], captain=2, vice=4)
    replaced = apply_backups(RULES, PLAYERS, lineup, bytes([5]), {2, 4, 5}, left_out={0, 1})
    assert list(replaced) == [2, 4, 0, 5]


def test_a_side_with_no_team_sheet_yet_neither_loses_nor_supplies_a_player():
    assert with_backups([4, 8], left_out=[0], unannounced=[3, 4]) == [8, 1, 2, 3]


@given(st.permutations(range(4, 9)), st.sets(st.integers(0, 8)))
def test_backups_leave_a_legal_team_that_keeps_everyone_announced(backups, left_out):
    lineup = with_backups(backups[:4], left_out)
    assert find_fault(RULES, [PLAYERS[index] for index in lineup]) is None
    assert len(set(lineup)) == RULES.size
    assert set(LINEUP) - left_out <= set(lineup)
    assert set(lineup) - set(LINEUP) <= set(backups[:4]) - left_out
