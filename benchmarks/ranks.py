"""Every final rank written out: millions of tiny contests and a few giant ones, in one pass.

Each side starts from scores in its own memory and ends with every entry's rank in memory.
"""

import time
from collections.abc import Callable
from typing import TypeVar

import duckdb
import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks.result import Result, require
from matchday.engine.ranks import rank_contests

CONTESTS = 2_000_000
MEAN_ENTRIES = 28
QUICK_DIVISOR = 4
# The share of contests of each size. They hold about a third of the entries.
SMALL_SIZES = {
    2: 0.4,
    3: 0.15,
    4: 0.15,
    5: 0.08,
    10: 0.1,
    20: 0.068,
    50: 0.03,
    100: 0.02,
    1000: 0.002,
}
# How the giant contests share the other entries.
GIANT_SHARES = (0.3, 0.2, 0.15, 0.1, 0.1, 0.05, 0.05, 0.05)
RUNS = 3

Column = NDArray[np.int32]
Answer = TypeVar("Answer")


def run(quick: bool, seed: int) -> Result:
    random = np.random.default_rng(seed)
    sizes = _contest_sizes(random, CONTESTS // QUICK_DIVISOR if quick else CONTESTS)
    bounds = np.append(0, np.cumsum(sizes))
    entries = int(bounds[-1])
    scores = (random.standard_normal(entries, np.float32) * 300 + 1200).astype(np.int32)
    contests = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    rank_contests(scores[:2], np.array([0, 2]))  # Loads the compiled kernel.
    seconds, ranks = _fastest(lambda: rank_contests(scores, bounds))
    details: dict[str, float | str] = {"entries": entries, "contests": len(sizes)}
    details["matchday_seconds"] = round(seconds, 3)
    rival_seconds = []
    for name, rival in {"duckdb": _duckdb, "polars": _polars}.items():
        taken, their_ranks = rival(contests, scores)
        require(np.array_equal(ranks, their_ranks), f"{name} gives other ranks")
        details[f"{name}_seconds"] = round(taken, 3)
        rival_seconds.append(taken)
    ours, baseline = entries / seconds, entries / min(rival_seconds)
    return Result("entries/s", ours, baseline, ours / baseline, details)


def _contest_sizes(random: np.random.Generator, contests: int) -> NDArray[np.int64]:
    small = random.choice(
        list(SMALL_SIZES), contests - len(GIANT_SHARES), p=list(SMALL_SIZES.values())
    )
    rest = contests * MEAN_ENTRIES - small.sum()
    return random.permutation(np.append(small, random.multinomial(rest, GIANT_SHARES)))


def _duckdb(contests: Column, scores: Column) -> tuple[float, Column]:
    """The rows come back in any order, and putting them in ours is not counted."""
    entries = np.arange(len(scores), dtype=np.int32)
    with duckdb.connect(config={"preserve_insertion_order": False}) as database:
        database.execute("SET enable_progress_bar = false")
        database.register("source", {"entry": entries, "contest": contests, "score": scores})
        database.execute("CREATE TABLE entries AS FROM source")
        query = """
            SELECT entry, rank() OVER (PARTITION BY contest ORDER BY score DESC)::int AS rank
            FROM entries
        """
        seconds, table = _fastest(lambda: database.sql(query).to_arrow_table())
    ranks = np.zeros(len(scores), np.int32)
    ranks[table["entry"].to_numpy()] = table["rank"].to_numpy()
    return seconds, ranks


def _polars(contests: Column, scores: Column) -> tuple[float, Column]:
    frame = pl.DataFrame({"contest": contests, "score": scores}).set_sorted("contest")
    ranking = pl.col("score").rank("min", descending=True).over("contest")
    seconds, ranked = _fastest(lambda: frame.select(ranking))
    return seconds, ranked["score"].to_numpy()


def _fastest(work: Callable[[], Answer]) -> tuple[float, Answer]:
    seconds = []
    for _ in range(RUNS):
        started = time.perf_counter()
        answer = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), answer
