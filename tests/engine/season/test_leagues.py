from datetime import UTC, datetime
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from matchday.engine.season import leagues
from matchday.engine.season.leagues import AVERAGE, Period
from tests.engine.season.league import RULES


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 3))), st.sampled_from([1, 50, 100]))
def test_totals_rank_by_points_then_fewer_transfers(rows, step):
    points, transfers = np.array(rows, np.int32).reshape(-1, 2).T.copy()
    expected = [1 + sum((p, -t) > (own, -made) for p, t in rows) for own, made in rows]
    assert leagues.rank_totals(points * step, transfers).tolist() == expected


def test_keys_of_whole_points_are_compact():
    keys = leagues.ranking_keys(np.array([260_000, 0, -400]), np.array([0, 99, 50]))
    assert np.ptp(keys) < 2605 * 100


def test_a_gameweek_is_ranked_after_hits_unless_the_rules_say_before():
    columns = np.array([[6000, 6000, 5600], [5600, 6000, 5600], [2, 1, 0]], np.int32)
    assert leagues.rank_gameweek(RULES, *columns).tolist() == [2, 1, 2]
    fpl = replace(RULES, gameweek_rank="before_hits")
    assert leagues.rank_gameweek(fpl, *columns).tolist() == [2, 1, 3]


@pytest.mark.parametrize("managers", range(10))
def test_everyone_meets_everyone_once_before_the_schedule_repeats(managers):
    seats = [AVERAGE] * (managers % 2) + list(range(managers))
    met = []
    for round_number in range(max(1, len(seats) - 1)):
        rivals = leagues.opponents(managers, round_number).tolist()
        assert rivals == leagues.opponents(managers, round_number + len(seats) - 1).tolist()
        assert all(rival == AVERAGE or rivals[rival] == seat for seat, rival in enumerate(rivals))
        met += [(rival, seat) for seat, rival in enumerate(rivals) if rival < seat]
    assert sorted(met) == list(combinations(seats, 2))


def test_a_head_to_head_table_with_an_average_opponent():
    # The rounds are 1 v 2, 0 v 1 and 0 v 2. The third manager meets the average.
    points = np.array([[50, 60, 40], [45, 70, 55], [80, 30, 80]]) * 100
    table = leagues.head_to_head(RULES, points, np.array([49, 54, 30]) * 100)
    assert (table.won.tolist(), table.drawn.tolist()) == ([1, 2, 1], [1, 1, 1])
    assert (table.league_points.tolist(), table.ranks.tolist()) == ([4, 7, 4], [2, 1, 2])
    points[0, 2] += 100
    assert leagues.head_to_head(RULES, points, np.array([49, 54, 30]) * 100).ranks[0] == 3


def test_the_average_is_a_whole_number_of_points():
    assert [leagues.average_points(total, 4) for total in (20100, 20200, -300)] == [
        5000,
        5100,
        -100,
    ]


def test_months_follow_deadlines():
    days = {1: (8, 15), 2: (8, 31), 3: (9, 1)}
    deadlines = {week: datetime(2025, *day, tzinfo=UTC) for week, day in days.items()}
    assert leagues.months(deadlines) == [
        Period("August 2025", 1, 2),
        Period("September 2025", 3, 3),
    ]
