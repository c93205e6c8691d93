"""One ball, from new points until every entry's rank can be looked up.

All sides get the same deduplicated field: each lineup is scored once, and counted once per contest
with its number of entries. Ours also finds each contest's top 100, which the baselines do not.
"""

import statistics
import time
from collections.abc import Callable

import duckdb
import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks import rig
from benchmarks.fields import draw_field, points_by_ball
from benchmarks.result import Result, require
from matchday.engine.field import Field
from matchday.engine.groups import build_index
from matchday.engine.histograms import tally
from matchday.engine.scores import tariff

# For each contest: its distinct scores, highest first, and the entries ahead of each.
Ranks = list[tuple[NDArray[np.int64], NDArray[np.int64]]]
Engine = Callable[[dict[str, int]], Ranks]

BALLS = 9
OTHER_DENSITIES = (0.15, 0.5, 1.0)  # Distinct lineups per entry.


def run(quick: bool, seed: int) -> Result:
    entries = 20_000_000
    fixture, chance = rig.fixture(seed), np.random.default_rng(seed)
    balls = points_by_ball(fixture, 1 + (3 if quick else BALLS))
    details: dict[str, float | str] = {}

    def measure(
        size: int, density: float, baselines: list[Callable[[Field], Engine]]
    ) -> tuple[float, float]:
        field = draw_field(fixture, size, int(size * density), chance)
        ours_ms, expected = _time(_ours(field), balls)
        timings = {}
        for baseline in baselines:
            timings[baseline.__name__[1:]], ranks = _time(baseline(field), balls)
            pairs = zip(ranks, expected, strict=True)
            require(all(np.array_equal(a, b) for a, b in pairs), f"{baseline.__name__} disagrees")
        figures = ", ".join(
            f"{name} {ms:.1f} ms" for name, ms in {"ours": ours_ms, **timings}.items()
        )
        details[f"{size:,} entries, {len(field.lineups):,} lineups"] = figures
        return ours_ms, min(timings.values())

    ours, best = measure(entries, 0.25, [_numpy, _polars, _duckdb])
    for density in () if quick else OTHER_DENSITIES:
        measure(entries // 4, density, [_numpy])
    return Result("ms", ours, best, best / ours, details)


def _time(engine: Engine, balls: list[dict[str, int]]) -> tuple[float, Ranks]:
    """The median over the balls, after one to warm up."""
    taken = []
    for points in balls:
        began = time.perf_counter()
        ranks = engine(points)
        taken.append(time.perf_counter() - began)
    return statistics.median(taken[1:]) * 1000, ranks


def _ours(field: Field) -> Engine:
    index = build_index(field)

    def ball(points: dict[str, int]) -> Ranks:
        histograms = tally(index, tariff(field.header, points).worth)
        return [(each.scores, each.ahead[:-1]) for _, each in sorted(histograms.items())]

    return ball


def _groups(field: Field) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each contest: its lineups in order, and how many entries have each."""
    counts = [np.bincount(field.entry_lineups[field.rows_of(c)]) for c in range(len(field.sizes))]
    return [(np.flatnonzero(each), each[each > 0]) for each in counts]


def _ahead(
    scores: NDArray[np.int64], counts: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    return scores, np.cumsum(counts) - counts


def _numpy(field: Field) -> Engine:
    # Each array has the type that its consumer wants, so that no call has to convert one.
    columns = [column.astype(np.intp) for column in field.lineups.T]
    groups = [(lineups, counts.astype(np.float64)) for lineups, counts in _groups(field)]

    def ball(points: dict[str, int]) -> Ranks:
        worth = tariff(field.header, points).worth
        scores = worth[0].take(columns[0], mode="clip")
        for place in range(1, len(columns)):
            scores += worth[place].take(columns[place], mode="clip")
        lowest = scores.min()
        scores -= lowest
        ranks = []
        for lineups, weights in groups:
            counts = np.bincount(scores.take(lineups, mode="clip"), weights).astype(np.int64)
            present = np.flatnonzero(counts)[::-1]
            ranks.append(_ahead(present + lowest, counts[present]))
        return ranks

    return ball


def _polars(field: Field) -> Engine:
    lineups = pl.DataFrame(field.lineups.astype(np.uint32))
    groups = [
        pl.DataFrame({"lineup": a.astype(np.uint32), "entries": b}) for a, b in _groups(field)
    ]

    def ball(points: dict[str, int]) -> Ranks:
        worth = tariff(field.header, points).worth
        places = [pl.lit(pl.Series(row)).gather(pl.nth(place)) for place, row in enumerate(worth)]
        scores = lineups.select(pl.sum_horizontal(places)).to_series()
        queries = [
            group.lazy()
            .group_by(score=pl.lit(scores).gather(pl.col("lineup")))
            .agg(pl.col("entries").sum())
            .sort("score", descending=True)
            for group in groups
        ]
        return [_ahead(*(column.to_numpy() for column in each)) for each in pl.collect_all(queries)]

    return ball


def _duckdb(field: Field) -> Engine:
    database, groups = duckdb.connect(), _groups(field)
    lineups = {
        f"p{place}": np.ascontiguousarray(column) for place, column in enumerate(field.lineups.T)
    }
    database.register("given_lineups", {"lineup": np.arange(len(field.lineups)), **lineups})
    ids, counts = np.hstack(groups)
    contests = np.repeat(np.arange(len(groups)), [len(each) for each, _ in groups])
    database.register("given_groups", {"contest": contests, "lineup": ids, "entries": counts})
    database.execute("CREATE TABLE lineups AS FROM given_lineups")
    database.execute("CREATE TABLE groups AS FROM given_groups")

    def ball(points: dict[str, int]) -> Ranks:
        worth = tariff(field.header, points).worth.tolist()
        score = " + ".join(f"{row}[p{place} + 1]" for place, row in enumerate(worth))
        found = database.sql(
            f"""
            SELECT contest, score, sum(entries)::bigint AS entries
            FROM groups JOIN (SELECT lineup, {score} AS score FROM lineups) USING (lineup)
            GROUP BY ALL ORDER BY contest, score DESC
            """
        ).fetchnumpy()
        contest, scores, entries = (np.asarray(column) for column in found.values())
        return [_ahead(scores[contest == c], entries[contest == c]) for c in range(len(groups))]

    return ball
