"""One list in time order, from rows that are spread over several databases."""

import asyncio
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Protocol

import asyncpg

from matchday.engine.errors import Malformed
from matchday.infra.database import Database

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_CURSOR = re.compile(r"([0-9]{1,17})-([0-9]{1,18})")


class Listed(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def created_at(self) -> datetime: ...


def cursor_of(item: Listed) -> str:
    return f"{(item.created_at - _EPOCH) // _MICROSECOND}-{item.id}"


async def merged(
    selects: Mapping[Database, str],
    equal: Mapping[str, object],
    cursor: str | None,
    limit: int,
    *,
    oldest_first: bool = False,
) -> list[asyncpg.Record]:
    """A page of the rows whose columns have the values in `equal`, where None means any.

    Each select is SQL of our own, with a `created_at` and an `id` that no other row has.
    """
    wanted = {column: value for column, value in equal.items() if value is not None}
    arguments = [limit, *wanted.values()]
    conditions = ["true", *(f"{column} = ${place}" for place, column in enumerate(wanted, 2))]
    beyond, order = (">", "ASC") if oldest_first else ("<", "DESC")
    if cursor is not None:
        arguments += _position(cursor)
        conditions.append(f"(created_at, id) {beyond} (${len(arguments) - 1}, ${len(arguments)})")
    ending = f"WHERE {' AND '.join(conditions)} ORDER BY created_at {order}, id {order} LIMIT $1"
    pages = await asyncio.gather(
        *(
            database.fetch(f"SELECT * FROM ({select}) listed {ending}", *arguments)
            for database, select in selects.items()
        )
    )
    rows = [row for page in pages for row in page]
    rows.sort(key=lambda row: (row["created_at"], row["id"]), reverse=not oldest_first)
    return rows[:limit]


def _position(cursor: str) -> tuple[datetime, int]:
    if (parts := _CURSOR.fullmatch(cursor)) is None:
        raise Malformed("bad_cursor", "The cursor must be the last page's `next_cursor`.")
    return _EPOCH + int(parts[1]) * _MICROSECOND, int(parts[2])
