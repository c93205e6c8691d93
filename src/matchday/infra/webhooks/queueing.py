"""The outbox's subscriber. It only stores messages, so no endpoint can hold the outbox back."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase

import msgspec

from matchday.infra.database import Database
from matchday.infra.outbox import Event

EVENTS_PER_MESSAGE = 500  # About 100 kB, which common servers take with their default limits.


class WebhookQueue:
    def __init__(self, core: Database) -> None:
        self._core = core

    async def wanted(self, topics: set[str]) -> set[str]:
        return set(await self._listeners(topics))

    async def __call__(self, events: list[Event]) -> None:
        by_topic = defaultdict(list)
        for event in events:
            by_topic[event.topic].append(event)
        listeners = await self._listeners(set(by_topic))
        messages = [
            (listeners[topic], *message)
            for topic, own in by_topic.items()
            if topic in listeners
            for message in _messages(own)
        ]
        if messages:
            async with self._core.connection() as connection:
                await connection.executemany(
                    """
                    INSERT INTO webhook_messages (endpoint_id, id, events, body)
                    SELECT id, $2, $3, $4 FROM webhook_endpoints WHERE id = ANY ($1) FOR KEY SHARE
                    ON CONFLICT DO NOTHING
                    """,
                    messages,
                )

    async def _listeners(self, topics: set[str]) -> dict[str, list[int]]:
        """Never cached: an endpoint that was added a moment ago must not miss an event."""
        listeners = defaultdict(list)
        for endpoint_id, patterns in await self._core.fetch(
            "SELECT id, topics FROM webhook_endpoints"
        ):
            for topic in topics:
                if any(fnmatchcase(topic, pattern) for pattern in patterns):
                    listeners[topic].append(endpoint_id)
        return listeners


def _messages(events: list[Event]) -> Iterator[tuple[str, int, bytes]]:
    """Each message's id, size and body. The same events always make the same message."""
    for start in range(0, len(events), EVENTS_PER_MESSAGE):
        batch = events[start : start + EVENTS_PER_MESSAGE]
        body = msgspec.json.encode(
            {"type": batch[0].topic, "timestamp": batch[0].at, "data": {"events": batch}}
        )
        yield f"msg_{hashlib.sha256(body).hexdigest()[:32]}", len(batch), body
