from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from matchday.engine.field import distinct_rows
from matchday.engine.groups import build_index
from matchday.engine.histograms import tally
from matchday.engine.payouts import Verdict, settle
from matchday.engine.scores import score_lineups, tariff
from tests.engine.fields import make_field, plain_scores
from tests.engine.reference import payouts_of, ranks_of, stretched
from tests.world import FIXTURE, offer

IDS = [each.id for each in FIXTURE.players]
any_points = st.dictionaries(
    st.sampled_from(IDS), st.sampled_from([-600, -200, 100, 400, 2500]) | st.integers(-3000, 3000)
)


def check_standings(field, points, large_entries):
    worth, step = tariff(field.header, points)
    histograms = tally(build_index(field, large_entries), worth)
    assert sorted(histograms) == np.flatnonzero(field.sizes >= large_entries).tolist()
    lineup_scores, everyone = score_lineups(field.lineups, worth), plain_scores(field, points)
    for contest, histogram in histograms.items():
        own = field.rows_of(contest)
        scores, lineups = everyone[own], field.entry_lineups[own]
        assert [score * step for score in lineup_scores[lineups].tolist()] == scores
        ranks, tied = histogram.places(lineup_scores[lineups])
        assert ranks.tolist() == ranks_of(scores)
        assert tied.tolist() == list(map(Counter(scores).get, scores))
        listed = sorted(range(len(scores)), key=lambda row: -scores[row])
        assert (histogram.top_rows - own.start).tolist() == listed[:100]


@settings(max_examples=40)
@given(any_points, st.lists(st.integers(1, 900), min_size=1, max_size=4), st.integers(1, 400))
def test_live_ranks_and_pages_equal_a_plain_sort(points, sizes, lineups):
    terms = offer(spots=1000).terms
    check_standings(make_field([(terms, size) for size in sizes], lineups)[0], points, 10)


@pytest.mark.parametrize(
    "points", [{}, dict.fromkeys(IDS, -200), {p: 100 * i for i, p in enumerate(IDS)}]
)
def test_a_contest_split_over_threads_is_ranked_as_one(points):
    terms = offer(spots=10**6).terms
    field, _ = make_field([(terms, 300_000), (terms, 700), (terms, 60_000)], lineups=150_000)
    check_standings(field, points, 500)


@settings(max_examples=40)
@given(any_points, st.lists(st.integers(1, 60), min_size=1, max_size=6))
def test_payouts_equal_a_plain_reference(points, sizes):
    terms = offer(fee=7, spots=60, prizes=[101, 50, 50, 33, 8], kind="guaranteed").terms
    field, _ = make_field([(terms, size) for size in sizes], lineups=9)
    payouts, scores = settle(field, Verdict(1), points), plain_scores(field, points)
    tiers = [(tier.from_rank, tier.to_rank, tier.prize) for tier in terms.prizes]
    for contest, size in enumerate(sizes):
        own = field.rows_of(contest)
        won = payouts_of(ranks_of(scores[own]), stretched(tiers, size, terms.pool))
        assert payouts.amounts[own].tolist() == (won if size > 1 else [7])
    totals = payouts.totals["coins"]
    assert totals.prizes + totals.refunds == payouts.amounts.sum()
    assert totals.fees + totals.shortfall == totals.prizes + totals.refunds + totals.rake


@given(st.lists(st.binary(min_size=3, max_size=3), max_size=80))
def test_rows_are_told_apart_by_their_content(rows):
    distinct, ids = distinct_rows(np.frombuffer(b"".join(rows), np.uint8).reshape(-1, 3).copy())
    assert [row.tobytes() for row in distinct] == list(dict.fromkeys(rows))
    assert [distinct[each].tobytes() for each in ids] == rows
