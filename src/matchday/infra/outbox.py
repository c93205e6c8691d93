"""Events for the world outside, committed with the change that they describe.

One row holds a whole batch of events, column by column. The relay takes whatever rows exist and
deletes them once delivered. It keeps no cursor, since ids commit out of order. Delivery is at
least once, and an event keeps its id when it is delivered again.
"""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import Any

import msgspec

from matchday.infra.database import Database
from matchday.infra.statements import Statement

ROWS_PER_DELIVERY = 20  # A row can hold thousands of events.


class Event(msgspec.Struct, frozen=True):
    id: str
    topic: str
    at: datetime
    data: dict[str, Any]


Subscriber = Callable[[list[Event]], Awaitable[None]]


def publishing(topic: str, **columns: object) -> Statement:
    """Events on one topic. A list or tuple holds a value per event; anything else is shared."""
    return Statement(
        "INSERT INTO outbox (topic, columns) VALUES ($1, $2)", (topic, msgspec.json.encode(columns))
    )


async def relay(database: Database, subscribers: Sequence[Subscriber]) -> None:
    """Hand every waiting event to each subscriber. If one raises, the events stay."""
    if not subscribers:
        await database.fetch("DELETE FROM outbox")
        return
    while True:
        async with database.transaction() as connection:
            rows = await connection.fetch(
                """
                DELETE FROM outbox WHERE id = ANY (ARRAY (
                    SELECT id FROM outbox ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED
                )) RETURNING id, topic, created_at, columns
                """,
                ROWS_PER_DELIVERY,
            )
            if not rows:
                return
            events = [event for row in sorted(rows) for event in _expand(database.name, *row)]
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
