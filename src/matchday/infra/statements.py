"""Several features' SQL in one round trip.

Each feature keeps its own SQL and hands over a `Statement`. The owner of the transaction sends
them together, which on the join path halves the time that locks are held.
"""

import re
from functools import cache
from typing import Any, NamedTuple

from matchday.infra.database import Connection


class Statement(NamedTuple):
    sql: str  # Numbers its own parameters from $1. Semicolons part steps that share them.
    arguments: tuple[object, ...]


async def read(connection: Connection, *queries: Statement) -> Any:
    """Run queries of one value each on one snapshot, and return the values in order."""
    sql = _select(tuple([query.sql for query in queries]))
    return await connection.fetchrow(sql, *[each for query in queries for each in query.arguments])


async def write(connection: Connection, *changes: Statement | None) -> None:
    """Run changes as one statement. None of them sees the rows that another writes."""
    present = [change for change in changes if change]
    if present:
        sql = _chain(tuple([change.sql for change in present]))
        await connection.execute(sql, *[each for change in present for each in change.arguments])


@cache
def _select(queries: tuple[str, ...]) -> str:
    return "SELECT " + ", ".join(f"({query})" for query in _renumber(queries))


@cache
def _chain(changes: tuple[str, ...]) -> str:
    steps = ";".join(_renumber(changes)).split(";")
    return f"WITH {', '.join(f'step_{n} AS ({step})' for n, step in enumerate(steps))} SELECT"


def _renumber(statements: tuple[str, ...]) -> list[str]:
    renumbered, used = [], 0
    for statement in statements:
        pieces = re.split(r"(?<=\$)(\d+)", statement)
        numbers = [used + int(number) for number in pieces[1::2]]
        pieces[1::2] = map(str, numbers)
        renumbered.append("".join(pieces))
        used = max(numbers, default=used)
    return renumbered
