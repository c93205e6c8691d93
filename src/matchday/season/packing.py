"""A closed gameweek's picks, a block of managers at a time, ready for the kernel.

The rows of `weeks` are the truth. A gameweek is run many times and most managers change nothing
from one week to the next, so each block is packed once, from the last one and the rows since.
"""

import numpy as np

from matchday.engine.season.records import RECORD, Records
from matchday.infra.database import Database
from matchday.season.results import BLOCK, Inputs

_PLAIN = np.dtype((np.void, RECORD.itemsize))  # Copies several times faster than its fields do.
_ROW = np.dtype([("manager", ">i4"), ("free_hit", "?"), ("record", _PLAIN)])


async def picks_of(
    database: Database, season_id: int, gameweek: int, inputs: Inputs, block: int
) -> Records:
    """A manager with no row gets a blank record, which the kernel flags."""
    first = block * BLOCK + 1
    kept = np.zeros(min(BLOCK, inputs.managers - first + 1), _PLAIN)
    key = season_id, inputs.picks_epoch, block, gameweek
    packed = await database.fetchrow(
        """
        SELECT gameweek, kept, free_hits FROM packed_picks
        WHERE season_id = $1 AND epoch = $2 AND block = $3 AND gameweek <= $4
        ORDER BY gameweek DESC LIMIT 1
        """,
        *key,
    )
    since, before, packed_hits = packed or (0, b"", b"")
    kept[: len(before) // _PLAIN.itemsize] = np.frombuffer(before, _PLAIN)
    free_hits = np.frombuffer(packed_hits, _ROW)
    for number in [*inputs.earlier, gameweek]:
        if number > since:
            found = await database.fetchval(_ROWS, season_id, number, first, first + len(kept))
            rows = np.frombuffer(found or b"", _ROW)
            lasting, free_hits = rows[~rows["free_hit"]], rows[rows["free_hit"]]
            kept[lasting["manager"] - first] = lasting["record"]
    if since < gameweek:
        await database.fetch(
            "INSERT INTO packed_picks VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
            *(*key, kept.tobytes(), free_hits.tobytes()),
        )
    kept[free_hits["manager"] - first] = free_hits["record"]
    return kept.view(RECORD)


async def drop_older(database: Database, season_id: int, gameweek: int, epoch: int) -> None:
    """Keep this gameweek's blocks and any later ones: the next run builds on one or the other."""
    await database.fetch(
        """
        DELETE FROM packed_picks
        WHERE season_id = $1 AND (epoch < $3 OR (epoch = $3 AND gameweek < $2))
        """,
        season_id,
        gameweek,
        epoch,
    )


_ROWS = """
    SELECT string_agg(int4send(manager) || boolsend(free_hit) || record, '') FROM weeks
    WHERE season_id = $1 AND gameweek = $2 AND manager >= $3 AND manager < $4
"""
