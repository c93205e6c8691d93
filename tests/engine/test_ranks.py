from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matchday.engine import kernel
from matchday.engine.ranks import (
    COUNTING_SPREAD,
    PAIRWISE_ENTRIES,
    rank,
    rank_contests,
    share_contest_prizes,
    share_prizes,
)
from tests.engine.reference import payouts_of, ranks_of

DTYPES = [np.int32, np.int64]


def bounds_of(sizes):
    return np.cumsum([0, *sizes])


def ranks_by_contest(scores, bounds):
    return [own for a, b in pairwise(bounds) for own in ranks_of(scores[a:b].tolist())]


def pay(scores, prizes):
    return share_prizes(rank(np.array(scores, np.int64)), np.array(prizes, np.int64)).tolist()


def test_a_rank_is_one_more_than_the_entries_strictly_ahead():
    assert rank(np.array([7, 9, 7, -2, 0])).tolist() == [2, 1, 2, 5, 4]


@given(st.lists(st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1), max_size=40))
def test_small_contests_match_the_definition(scores):
    expected = [1 + sum(other > score for other in scores) for score in scores]
    assert rank(np.array(scores, np.int64)).tolist() == expected == ranks_of(scores)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("entries", [PAIRWISE_ENTRIES, PAIRWISE_ENTRIES + 1, 3000])
@pytest.mark.parametrize("spread_per_entry", [0, 0.1, COUNTING_SPREAD - 1, COUNTING_SPREAD + 1])
@pytest.mark.parametrize("end", ["lowest", "across zero", "highest"])
def test_comparing_counting_and_sorting_agree_anywhere_in_the_range(
    dtype, entries, spread_per_entry, end
):
    spread, limits = int(entries * spread_per_entry), np.iinfo(dtype)
    low = {"lowest": limits.min, "across zero": -spread // 2, "highest": limits.max - spread}[end]
    random = np.random.default_rng(entries)
    values = random.integers(low, low + spread, entries // 2, dtype, endpoint=True)
    scores = random.choice(values, entries)
    scores[:2] = low, low + spread
    assert rank(scores).tolist() == ranks_of(scores.tolist())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("copies", [1, 100])
def test_scores_at_both_extremes_do_not_wrap(dtype, copies):
    limits = np.iinfo(dtype)
    scores = [limits.min, limits.max, 0, -1, limits.max - 1, limits.min + 1] * copies
    assert rank(np.array(scores, dtype)).tolist() == ranks_of(scores)


@given(
    st.lists(st.sampled_from([0, 0, 1, 2, 5, PAIRWISE_ENTRIES, PAIRWISE_ENTRIES + 1, 400])),
    st.sampled_from([1, 50, 2**30]),
    st.sampled_from(DTYPES),
)
def test_contests_are_ranked_apart_even_when_some_are_empty(sizes, spread, dtype):
    bounds = bounds_of(sizes)
    scores = np.random.default_rng(len(sizes)).integers(-spread, spread, bounds[-1], dtype)
    assert rank_contests(scores, bounds).tolist() == ranks_by_contest(scores, bounds)


ROWS = kernel.MIN_ROWS_PER_THREAD


@pytest.mark.parametrize(
    "sizes",
    [
        pytest.param([0, ROWS, 0, 0, ROWS, 0], id="empty contests at the seam"),
        pytest.param([3, 2 * ROWS, 3], id="one contest across the seam"),
        pytest.param([3 * ROWS], id="threads with no contest"),
        pytest.param([2, 0, 7, 130, 11] * (ROWS // 49), id="many small"),
    ],
)
def test_threads_between_them_rank_every_contest(sizes, monkeypatch):
    monkeypatch.setattr(kernel, "CORES", 3)
    bounds = bounds_of(sizes)
    scores = np.random.default_rng(1).integers(-2000, 2000, bounds[-1], np.int32)
    assert rank_contests(scores, bounds).tolist() == ranks_by_contest(scores, bounds)


@pytest.mark.parametrize(
    ("scores", "prizes", "won"),
    [
        pytest.param([5, 9, 1], [70, 30], [30, 70, 0], id="no tie"),
        pytest.param([9, 5, 5, 5], [70, 30], [70, 10, 10, 10], id="across the last paid place"),
        pytest.param([5, 1, 5, 5], [100, 1], [34, 0, 34, 33], id="odd units to the earliest"),
        pytest.param([0, 0, 0, 0], [2], [1, 1, 0, 0], id="fewer units than entries"),
        pytest.param([9, 1, 1], [70], [70, 0, 0], id="just below the last paid place"),
        pytest.param([1, 1], [], [0, 0], id="no prizes"),
        pytest.param([], [70], [], id="no entries"),
        pytest.param([1, 1], [2**53 - 2, 1], [2**52, 2**52 - 1], id="the largest pool"),
    ],
)
def test_tied_entries_share_the_prizes_of_their_places(scores, prizes, won):
    assert pay(scores, prizes) == won


scores_with_ties = st.lists(st.integers(-3, 3), max_size=25)
tables = st.lists(st.integers(0, 20) | st.integers(0, 2**48), max_size=20).map(
    lambda prizes: sorted(prizes, reverse=True)
)


@given(scores_with_ties, tables)
def test_a_contest_pays_every_place_that_is_reached(scores, prizes):
    won = pay(scores, prizes)
    assert won == payouts_of(ranks_of(scores), prizes)
    assert sum(won) == sum(prizes[: len(scores)])


@given(
    st.lists(st.tuples(scores_with_ties, st.integers(0, 2)), max_size=8),
    st.tuples(tables, tables, tables),
)
def test_contests_are_paid_apart_from_tables_that_they_share(contests, offered):
    ranks = [ranks_of(scores) for scores, _ in contests]
    chosen = np.array([table for _, table in contests], np.int64)
    edges = bounds_of(map(len, offered))
    won = share_contest_prizes(
        np.array([own for contest in ranks for own in contest], np.int32),
        bounds_of(map(len, ranks)),
        np.array([prize for table in offered for prize in table], np.int64),
        edges[chosen],
        edges[chosen + 1],
    )
    expected = [payouts_of(own, offered[table]) for own, table in zip(ranks, chosen, strict=True)]
    assert won.tolist() == [prize for contest in expected for prize in contest]
