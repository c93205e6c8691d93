"""However a field is cut, its partitions give what the whole gives."""

import dataclasses
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from matchday.engine import field_files, partitions, payouts
from matchday.engine.field import cut, partition_rows
from matchday.engine.groups import build_index, index_partition
from matchday.engine.histograms import merge, tally
from matchday.engine.payouts import Verdict
from matchday.engine.scores import tariff
from tests.engine.fields import make_field
from tests.engine.test_histograms import any_points
from tests.world import offer, refused

PRIZES = [1001, 500, 500, 333, 80, 7, 7]
TERMS = [
    offer(fee=70, spots=400, prizes=PRIZES, kind="guaranteed").terms,
    offer(fee=70, spots=400, prizes=PRIZES, kind="flexible").terms,
    offer(fee=70, spots=400, prizes=PRIZES, kind="fill_or_refund").terms,
    offer(fee=900, spots=400, prizes=PRIZES, kind="guaranteed", currency="INR").terms,
]
any_contests = st.lists(
    st.tuples(st.sampled_from(TERMS), st.integers(1, 12) | st.integers(1, 400)),
    min_size=1,
    max_size=5,
)


def cut_up(field, size):
    return [
        cut(field, rows.start, field.entry_lineups[rows], field.lineups)
        for rows in partition_rows(len(field.entry_ids), size)
    ]


@settings(max_examples=60)
@given(any_contests, any_points, st.integers(1, 40), st.integers(2, 300), st.integers(1, 12))
def test_partitions_pay_what_the_whole_field_pays(contests, points, lineups, size, cancelled):
    field, _ = make_field(contests, lineups)
    verdict, parts = Verdict(1, cancelled == 12, [(cancelled, 1)]), cut_up(field, size)
    ties = payouts.share_ties(field, [payouts.count_split(part, points) for part in parts])
    joined = payouts.join_payouts(
        [
            payouts.settle_partition(part, verdict, points, own)
            for part, own in zip(parts, ties, strict=True)
        ]
    )
    whole = payouts.settle(field, verdict, points)
    for name in ("fates", "scores", "ranks", "amounts"):
        np.testing.assert_array_equal(getattr(joined, name), getattr(whole, name), strict=True)
    assert list(joined.totals.items()) == list(whole.totals.items())


@settings(max_examples=40)
@given(any_contests, any_points, st.integers(1, 400), st.integers(7, 300))
def test_partitions_give_the_histograms_of_the_whole_field(contests, points, lineups, size):
    field, _ = make_field(contests, lineups)
    worth = tariff(field.header, points).worth
    merged = merge(tally(index_partition(part, 10), worth) for part in cut_up(field, size))
    whole = tally(build_index(field, 10), worth)
    assert merged.keys() == whole.keys()
    for contest, histogram in whole.items():
        for ours, right in zip(merged[contest], histogram, strict=True):
            np.testing.assert_array_equal(ours, right, strict=True)


def stored(field, owners):
    files = {}
    field_hash = field_files.write_field(files.__setitem__, field, owners)
    return files, field_files.read_manifest(files.__getitem__, field_hash)


def test_a_partition_reads_only_the_files_of_its_rows_and_checks_them(monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 10)
    field, owners = make_field([(TERMS[0], 25), (TERMS[1], 30)], lineups=30)
    files, manifest = stored(field, owners)
    for name in (manifest.entries[0], *manifest.entries[3:], *manifest.owners):
        del files[f"{name}.arrow"]
    part = field_files.read_partition(files.__getitem__, manifest, range(13, 30))
    assert (part.bounds.tolist(), part.is_split.tolist()) == ([0, 12, 17], [True, True])
    expected = field.lineups[field.entry_lineups[13:30]]
    assert np.array_equal(part.lineups[part.entry_lineups], expected)
    assert len(part.lineups) == len(np.unique(expected, axis=0))

    forged = dataclasses.replace(field, entry_lineups=field.entry_lineups + 30)
    files, manifest = stored(forged, owners)
    with refused("evidence_damaged"):
        field_files.read_partition(files.__getitem__, manifest, range(13, 30))


@pytest.mark.parametrize("rows_per_file", [50_000, 1_000_000])
def test_opening_a_field_copies_none_of_it_into_memory(monkeypatch, rows_per_file):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", rows_per_file)
    field, owners = make_field([(offer(spots=10**6).terms, 200_000)])
    files, manifest = stored(field, owners)
    in_arrow = pa.total_allocated_bytes()
    tracemalloc.start()
    opened = field_files.read_field(files.__getitem__, manifest)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    peak_bytes += pa.total_allocated_bytes() - in_arrow
    assert peak_bytes < field.entry_lineups.nbytes / 4
    assert np.array_equal(opened.entry_ids, field.entry_ids)
    assert np.array_equal(opened.entry_lineups, field.entry_lineups)
