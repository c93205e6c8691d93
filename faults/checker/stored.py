"""Everything that a round left in its databases and its store."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import asyncpg

Rows = list[dict[str, Any]]

CORE_TABLES = ("matches", "fields", "runs")
SHARD_TABLES = ("wallets", "ledger", "teams", "entries", "outcomes", "gates", "withdrawals")
SEASON_TABLES = ("weeks", "transfers", "rewards", "gates", "runs")


class Places(NamedTuple):
    core: str
    shards: list[str]
    season: str
    store: Path


@dataclass
class Stored:
    core: dict[str, Rows]
    shards: list[dict[str, Rows]]
    season: dict[str, Rows]
    files: dict[str, bytes]

    def rows(self, table: str, **equal: object) -> Rows:
        """From every shard."""
        return [r for shard in self.shards for r in shard[table] if equal.items() <= r.items()]


async def read_stored(places: Places) -> Stored:
    return Stored(
        await _tables(places.core, CORE_TABLES),
        [await _tables(url, SHARD_TABLES) for url in places.shards],
        await _tables(places.season, SEASON_TABLES),
        _files(places.store),
    )


async def _tables(url: str, names: tuple[str, ...]) -> dict[str, Rows]:
    connection = await asyncpg.connect(url)
    try:
        async with connection.transaction(isolation="repeatable_read", readonly=True):
            return {name: [*map(dict, await connection.fetch(f"TABLE {name}"))] for name in names}
    finally:
        await connection.close()


def _files(store: Path) -> dict[str, bytes]:
    paths = [*store.rglob("*.json"), *store.rglob("*.arrow"), *store.rglob("*.zip")]
    return {path.relative_to(store).as_posix(): path.read_bytes() for path in paths}
