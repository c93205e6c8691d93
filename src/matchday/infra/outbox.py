"""Events for the world outside, committed with the change that they describe.

One row holds a whole batch of events, column by column. The relay takes whatever rows exist and
deletes them once delivered. It keeps no cursor, since ids commit out of order. Delivery is at
least once, and an event keeps its id when it is delivered again.
"""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import Any, Protocol, runtime_checkable

import msgspec

from matchday.infra.database import Database
from matchday.infra.statements import Statement

ROWS_PER_DELIVERY = 20  # A row can hold thousands of events.
ROWS_PER_LOOK = 5_000

_UNCLAIMED = "ARRAY (SELECT id FROM outbox WHERE id = ANY ($1) FOR UPDATE SKIP LOCKED)"


class Event(msgspec.Struct, frozen=True):
    id: str
    topic: str
    at: datetime
    data: dict[str, Any]


Subscriber = Callable[[list[Event]], Awaitable[None]]


@runtime_checkable
class Selective(Protocol):
    """A subscriber who can say what it has no use for. Rows that nobody wants are never read."""

    async def wanted(self, topics: set[str]) -> set[str]: ...


def publishing(topic: str, **columns: object) -> Statement:
    """Events on one topic. A list or tuple holds a value per event; anything else is shared."""
    if len({len(each) for each in columns.values() if isinstance(each, list | tuple)}) > 1:
        # The relay could never read this row, and would stop at it.
        raise ValueError(f"The columns of {topic} are of different lengths.")
    return Statement(
        "INSERT INTO outbox (topic, columns) VALUES ($1, $2)", (topic, msgspec.json.encode(columns))
    )


async def relay(database: Database, subscribers: Sequence[Subscriber]) -> None:
    """Hand every waiting event to each subscriber. If one raises, the events stay."""
    while rows := await database.fetch(
        "SELECT id, topic FROM outbox ORDER BY id LIMIT $1", ROWS_PER_LOOK
    ):
        # Asked only now, so that whoever subscribed before these rows were written gets them.
        wanted = await _wanted(subscribers, {topic for _, topic in rows})
        if unwanted := [row_id for row_id, topic in rows if topic not in wanted]:
            await database.fetch(f"DELETE FROM outbox WHERE id = ANY ({_UNCLAIMED})", unwanted)
        row_ids = [row_id for row_id, topic in rows if topic in wanted]
        for start in range(0, len(row_ids), ROWS_PER_DELIVERY):
            await _deliver(database, subscribers, row_ids[start : start + ROWS_PER_DELIVERY])
        if len(rows) < ROWS_PER_LOOK:
            return


async def _wanted(subscribers: Sequence[Subscriber], topics: set[str]) -> set[str]:
    wanted: set[str] = set()
    for each in subscribers:
        wanted |= await each.wanted(topics) if isinstance(each, Selective) else topics
    return wanted


async def _deliver(
    database: Database, subscribers: Sequence[Subscriber], row_ids: list[int]
) -> None:
    async with database.transaction() as connection:
        rows = await connection.fetch(
            f"""
            DELETE FROM outbox WHERE id = ANY ({_UNCLAIMED})
            RETURNING id, topic, created_at, columns
            """,
            row_ids,
        )
        if events := [event for row in sorted(rows) for event in _expand(database.name, *row)]:
            for subscriber in subscribers:
                await subscriber(events)


def _expand(source: str, row_id: int, topic: str, at: datetime, encoded: bytes) -> list[Event]:
    columns = msgspec.json.decode(encoded)
    varying = {name: values for name, values in columns.items() if isinstance(values, list)}
    rows = zip(*varying.values(), strict=True) if varying else [()]
    return [
        Event(
            f"{source}-{row_id}-{place}", topic, at, columns | dict(zip(varying, row, strict=True))
        )
        for place, row in enumerate(rows)
    ]
