import pytest
from hypothesis import given
from hypothesis import strategies as st

from matchday.engine.errors import Invalid
from matchday.engine.prizes import Tier, check_table, pool_of, prizes_by_place
from matchday.engine.units import MAX_AMOUNT
from tests.engine.reference import places_of, stretched


def tiers_of(rows):
    return [Tier(*row) for row in rows]


@st.composite
def tables(draw):
    prizes = draw(st.lists(st.integers(1, 50) | st.integers(1, 2**45), min_size=1, max_size=6))
    rows, last = [], 0
    for prize in sorted(prizes, reverse=True):
        rows.append((last + 1, last := last + draw(st.integers(1, 12)), prize))
    return rows


@pytest.mark.parametrize(
    ("rows", "pool", "spots", "code"),
    [
        ([(2, 3, 50)], 100, None, "prize_gap"),
        ([(1, 1, 60), (3, 3, 40)], 100, None, "prize_gap"),
        ([(1, 2, 40), (2, 2, 20)], 100, None, "prize_overlap"),
        ([(1, 1, 40), (2, 2, 60)], 100, None, "prize_rises"),
        ([(0, 1, 50)], 100, None, "prize_tier"),
        ([(1, 1, 100), (2, 1, 50)], 100, None, "prize_tier"),
        ([(1, 1, 100), (2, 2, 0)], 100, None, "prize_tier"),
        ([(1, 1, 110), (2, 2, -10)], 100, None, "prize_tier"),
        ([(1, 4, 25)], 100, 3, "prize_places"),
        ([(1, 4, 25)], 99, None, "prize_pool"),
        ([(1, 4, 25)], 101, None, "prize_pool"),
        ([], 100, None, "prize_pool"),
        ([(1, 2, MAX_AMOUNT)], 2 * MAX_AMOUNT, None, "prize_pool"),
        ([(1, 10**40, 25)], 100, None, "prize_pool"),
    ],
)
def test_a_faulty_table_is_refused_by_name(rows, pool, spots, code):
    with pytest.raises(Invalid) as refusal:
        check_table(tiers_of(rows), pool, spots)
    assert refusal.value.code == code


@given(tables(), st.integers(0, 5))
def test_a_sound_table_is_accepted_and_paid_as_listed_when_full(rows, unpaid):
    tiers, listed = tiers_of(rows), places_of(rows)
    check_table(tiers, sum(listed), len(listed) + unpaid)
    assert prizes_by_place(tiers, len(listed) + unpaid, pool_of(tiers)).tolist() == listed


@given(tables(), st.integers(1, 80), st.integers(0, 1000) | st.integers(0, MAX_AMOUNT))
def test_a_stretched_table_pays_its_whole_pool_and_never_rises(rows, entries, pool):
    prizes = prizes_by_place(tiers_of(rows), entries, pool).tolist()
    assert prizes == stretched(rows, entries, pool)
    assert sum(prizes) == pool
    assert prizes == sorted(prizes, reverse=True)


def test_the_unit_that_pro_rata_drops_goes_to_first_place():
    assert prizes_by_place([Tier(1, 4, 250)], 3, 1000).tolist() == [334, 333, 333]


def test_pool_times_prize_may_pass_an_int64():
    tiers = [Tier(1, 1, 6 * 10**14), Tier(2, 3, 2 * 10**14)]
    assert prizes_by_place(tiers, 2, 10**15).tolist() == [75 * 10**13, 25 * 10**13]


def test_no_entries_or_no_prizes_give_no_places():
    assert prizes_by_place([Tier(1, 4, 250)], 0, 1000).tolist() == []
    assert prizes_by_place([], 5, 0).tolist() == []
