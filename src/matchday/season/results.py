"""Where a run keeps its scores and ranks.

Each run has a table of its own, so readers switch to a whole run at once, and a superseded run is
dropped whole, leaving nothing to vacuum. The table holds arrays, cut into blocks, in which manager
`m` is row `m - 1`. Blocks are not compressed, so PostgreSQL reads one row of one without the rest.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import asyncpg
import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.engine.errors import Unavailable
from matchday.infra.database import Connection, Database, Reader

BLOCK = 1 << 17  # Managers. A block is also one chunk of scoring: five megabytes of picks.

Rows = NDArray[Any]
TableName = Literal["gameweek", "month", "season"]

SCORE = np.dtype(
    [("net", "<i4"), ("bench", "<i4"), ("hit", "<u2"), ("transfers", "<u2"), ("fault", "u1")]
)
STANDING = np.dtype([("points", "<i4"), ("rank", "<i4"), ("transfers", "<u2")])  # Rank 0: none.
ORDER = np.dtype("<i4")  # The rows, as a table lists them.
LAYOUTS: dict[str, np.dtype[Any]] = {
    "scores": SCORE,
    **dict.fromkeys(("gameweek", "month", "season"), STANDING),
    **{f"{name} order": ORDER for name in ("gameweek", "month", "season")},
}


class Inputs(msgspec.Struct, frozen=True):
    """All that a run's results depend on."""

    managers: int
    points_version: int
    digest: str
    is_final: bool
    picks_epoch: int
    month_start: int  # The first gameweek of this one's month.
    earlier: dict[int, int]  # By gameweek, the runs whose scores are in this one's totals.

    def run_before(self, gameweek: int) -> int | None:
        """The run that holds the totals as they stood when `gameweek` began."""
        before = [number for number in self.earlier if number < gameweek]
        return self.earlier[max(before)] if before else None


class Result(msgspec.Struct, frozen=True):
    run_id: int
    gameweek: int
    ranked: int  # The managers who could be scored.
    average: int
    highest: int
    inputs: Inputs


class Dropped(Unavailable):
    """A newer run has taken the place of the one that was being read or written."""


def blocks(rows: int) -> int:
    return -(-rows // BLOCK)


async def create(connection: Connection, run_id: int, season_id: int, gameweek: int) -> None:
    query = "INSERT INTO results (run_id, season_id, gameweek) VALUES ($1, $2, $3)"
    await connection.execute(query, run_id, season_id, gameweek)
    await connection.execute(
        f"""
        CREATE TABLE {_table(run_id)} (part text, block int, data bytea, PRIMARY KEY (part, block));
        ALTER TABLE {_table(run_id)} ALTER data SET STORAGE EXTERNAL
        """
    )


async def put(writer: Reader, run_id: int, part: str, block: int, rows: Rows) -> None:
    """A run's inputs are pinned, so a second attempt would write the same bytes."""
    query = f"INSERT INTO {_table(run_id)} VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
    with _unless_dropped():
        await writer.fetch(query, part, block, rows.tobytes())


async def stream(reader: Reader, run_id: int, part: str) -> AsyncIterator[tuple[slice, Rows]]:
    """Yield a whole array, a block at a time, each with the rows that it covers."""
    query = f"SELECT data FROM {_table(run_id)} WHERE part = $1 AND block = $2"
    block = 0
    with _unless_dropped():
        while data := await reader.fetchval(query, part, block):
            rows = np.frombuffer(data, LAYOUTS[part])
            yield slice(block * BLOCK, block * BLOCK + len(rows)), rows
            block += 1


async def pick(reader: Reader, run_id: int, part: str, rows: Sequence[int]) -> Rows:
    """Read some rows of an array. One past its end is all zeros."""
    layout = LAYOUTS[part]
    with _unless_dropped():
        data = await reader.fetchval(
            f"""
            SELECT string_agg(substring(coalesce((
                SELECT substring(data, row % $3 * $4 + 1, $4) FROM {_table(run_id)}
                WHERE part = $1 AND block = row / $3
            ), '') || $5, 1, $4), '' ORDER BY place)
            FROM unnest($2::int[]) WITH ORDINALITY asked (row, place)
            """,
            *(part, rows, BLOCK, layout.itemsize, bytes(layout.itemsize)),
        )
    return np.frombuffer(data or b"", layout)


async def show(connection: Connection, run_id: int, season_id: int, gameweek: int) -> None:
    """Switch readers to this run."""
    await connection.execute(
        "UPDATE results SET is_shown = false WHERE season_id = $1 AND gameweek = $2 AND is_shown",
        season_id,
        gameweek,
    )
    await connection.execute("UPDATE results SET is_shown = true WHERE run_id = $1", run_id)


async def shown(reader: Reader, season_id: int) -> dict[int, Result]:
    """The run that readers see of each gameweek, in order."""
    return await _load(reader, "season_id = $1 AND is_shown", season_id)


async def latest(reader: Reader, season_id: int, up_to: int = 255) -> Result | None:
    found = await _load(
        reader,
        """
        run_id = (
            SELECT run_id FROM results WHERE season_id = $1 AND is_shown AND gameweek <= $2
            ORDER BY gameweek DESC LIMIT 1
        )
        """,
        season_id,
        up_to,
    )
    return next(iter(found.values()), None)


async def behind(reader: Reader, result: Result) -> dict[int, Result]:
    """This run and those in its totals. They agree even while a correction is being spread."""
    run_ids = [*result.inputs.earlier.values(), result.run_id]
    found = await _load(reader, "run_id = ANY ($1)", run_ids)
    if len(found) < len(run_ids):
        raise _dropped()
    return found


async def drop_unused(database: Database) -> None:
    """Drop each run that is over and not shown, unless the totals of one in use include it."""
    unused = await database.fetch(
        """
        WITH used AS (
            SELECT id, inputs FROM results JOIN runs ON id = run_id
            WHERE is_shown OR state IN ('running', 'waiting', 'failed')
        )
        SELECT run_id FROM results
        EXCEPT SELECT id FROM used
        EXCEPT SELECT value::bigint FROM used, json_each_text(inputs -> 'earlier')
        """
    )
    for (run_id,) in unused:
        try:
            async with database.transaction("SET LOCAL lock_timeout = '500ms'") as connection:
                await connection.execute(f"DROP TABLE IF EXISTS {_table(run_id)}")
                await connection.execute("DELETE FROM results WHERE run_id = $1", run_id)
        except Unavailable:
            return  # A backup keeps every table while it runs. A later call drops them.


async def _load(reader: Reader, condition: str, *arguments: object) -> dict[int, Result]:
    rows = await reader.fetch(
        f"""
        SELECT run_id, gameweek, ranked, average, highest, inputs
        FROM results JOIN runs ON id = run_id WHERE {condition} ORDER BY gameweek
        """,
        *arguments,
    )
    return {
        gameweek: Result(run_id, gameweek, ranked, average, highest, decode_inputs(inputs))
        for run_id, gameweek, ranked, average, highest, inputs in rows
    }


def decode_inputs(encoded: str) -> Inputs:
    return msgspec.json.decode(encoded, type=Inputs)


def _table(run_id: int) -> str:
    return f"run_results_{run_id:d}"


def _dropped() -> Dropped:
    return Dropped("results_changed", "Newer results have just been published. Try again.")


@contextmanager
def _unless_dropped() -> Iterator[None]:
    try:
        yield
    except asyncpg.UndefinedTableError:
        raise _dropped() from None
