import csv
import json
import random
from decimal import Decimal

import pytest

from matchday.library import MatchdayError, prize_table, rank_entries, rank_file, read_prizes
from tests.engine.reference import payouts_of, places_of, ranks_of

REFUSED = {"mma_79812829": "standings_points_missing", "mlb_191925550": "standings_name_shared"}


def test_real_exports_give_the_operators_points_and_ranks(reference_data):
    paths = sorted((reference_data / "contests/standings").glob("*.csv"))
    assert len(paths) > len(REFUSED)
    for path in paths:
        if path.stem in REFUSED:
            with pytest.raises(MatchdayError) as refusal:
                rank_file(path)
            assert refusal.value.code == REFUSED[path.stem]
            continue
        with path.open(encoding="utf-8-sig") as file:
            official = {
                row["EntryId"]: (round(Decimal(row["Points"]), 3), int(row["Rank"]))
                for row in csv.DictReader(file)
                if row["EntryId"]
            }
        assert {row.entry_id: (row.points, row.rank) for row in rank_file(path)} == official, path


def test_the_operators_worked_ties_come_out(reference_data):
    ties = json.loads((reference_data / "contests/prizes/published_examples.json").read_text())[
        "ties"
    ]
    assert ties
    for tie in ties:
        ahead, tied = tie["tied_rank"] - 1, tie["tied_entries"]
        prizes = [10**6] * ahead + list(tie["prizes"].values())
        points = [*range(100, 100 + ahead), *[50] * tied, 10]
        rows = rank_entries(
            {f"e{index}": own for index, own in enumerate(points)},
            [(place, place, prize) for place, prize in enumerate(prizes, 1)],
        )
        assert [(row.rank, row.prize) for row in rows[ahead:]] == [
            *[(tie["tied_rank"], tie["each"])] * tied,
            (tie.get("next_rank", ahead + tied + 1), 0),
        ]


def test_the_largest_real_table_pays_exactly_its_pool_under_heavy_ties(reference_data):
    tiers = read_prizes(reference_data / "contests/prizes/dk_85042224_super_bowl_liv.json")
    points = random.Random(1).choices(
        range(60), [min(n + 1, 60 - n) ** 3 for n in range(60)], k=470_588
    )
    rows = rank_entries(dict(zip(map(str, range(len(points))), points, strict=True)), tiers)
    assert sum(row.prize for row in rows) == 4_000_000
    expected = payouts_of(ranks_of(points), [int(prize * 100) for prize in places_of(tiers)])
    assert all(row.prize * 100 == expected[int(row.entry_id)] for row in rows)


def test_the_published_table_that_exceeds_its_pool_is_refused(reference_data, tmp_path):
    examples = json.loads((reference_data / "contests/prizes/published_examples.json").read_text())
    published = examples["table_that_exceeds_its_pool"]
    (tmp_path / "table.json").write_text(json.dumps(published))
    cause = r"add up to 305000\.00, and the pool is 300000\.00"
    with pytest.raises(MatchdayError, match=cause):
        read_prizes(tmp_path / "table.json")
    with pytest.raises(MatchdayError, match=cause):
        prize_table(published["prizes"], published["stated_pool"])


def test_empty_lineups_tie_below_negative_scores():
    rows = rank_entries({"a": None, "b": "-2.5", "c": 0, "d": None})
    assert [(row.entry_id, row.points, row.rank) for row in rows] == [
        ("c", 0, 1),
        ("b", Decimal("-2.5"), 2),
        ("a", 0, 3),
        ("d", 0, 3),
    ]


def test_too_few_entries_still_share_the_whole_pool():
    rows = rank_entries({"a": 1, "b": 2}, [(1, 1, 50), (2, 3, 25)])
    assert [str(row.prize) for row in rows] == ["66.67", "33.33"]


def test_no_entries_give_no_standings():
    assert rank_entries({}, [(1, 1, 50)]) == []


@pytest.mark.parametrize(
    ("points", "prizes", "code"),
    [
        ({"a": "many"}, None, "not_a_number"),
        ({"a": 0.1 + 0.2}, None, "number_too_precise"),
        ({"a": 1}, [], "prize_table_empty"),
        ({"a": 1}, [(2, 2, 5)], "prize_gap"),
    ],
)
def test_bad_input_is_refused_by_name(points, prizes, code):
    with pytest.raises(MatchdayError) as refusal:
        rank_entries(points, prizes)
    assert refusal.value.code == code
