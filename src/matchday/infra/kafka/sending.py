"""The outbox's way to Kafka. A call returns only once the brokers hold every event."""

import asyncio
from typing import TYPE_CHECKING

import msgspec

from matchday.infra.kafka import clients
from matchday.infra.outbox import Event
from matchday.infra.settings import Settings

if TYPE_CHECKING:
    from confluent_kafka import KafkaError, Producer

# By the first word of an event's name: its Kafka topic, and the field that keys it. An entry's
# outcome shares a topic with its joining, since only one partition keeps an order.
ROUTES = {
    "entry": ("entries", "user_id"),
    "points": ("points", "match_id"),
    "reward": ("rewards", "user_id"),
    **dict.fromkeys(("match", "contest", "plan", "feed"), ("matches", "match_id")),
    **dict.fromkeys(("gameweek", "manager"), ("seasons", "season_id")),
}
OF_A_USER = ("users", "user_id")
THE_REST = "operations"  # Keyed by the event's name.

_encode = msgspec.json.Encoder().encode


def route(event: Event) -> tuple[str, str]:
    """The topic, without its prefix, and the key."""
    topic, field = ROUTES.get(event.topic.partition(".")[0], OF_A_USER)
    key = event.data.get(field)
    return (THE_REST, event.topic) if key is None else (topic, str(key))


class KafkaSender:
    """For one database's events, one call at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer: Producer | None = clients.producer(settings)
        self._found: set[str] = set()

    async def __call__(self, events: list[Event]) -> None:
        await asyncio.to_thread(self._send, events)

    def _send(self, events: list[Event]) -> None:
        # Kept only after a success: a failure may have been fatal to it, or left messages in it.
        producer, self._producer = self._producer, None
        if producer is None:
            producer, self._found = clients.producer(self._settings), set()
        prefix, errors = f"{self._settings.kafka_prefix}.", list[object]()

        def note(error: "KafkaError | None", _: object) -> None:
            if error:
                errors.append(error.str())

        routes = [route(event) for event in events]
        try:
            self._find(producer, {prefix + topic for topic, _ in routes})
            for event, (topic, key) in zip(events, routes, strict=True):
                producer.produce(prefix + topic, _encode(event), key, on_delivery=note)
        except clients.failure() as error:
            errors.append(error.args[0].str())
        if producer.flush(2 * self._settings.kafka_timeout_seconds) or errors:
            raise clients.unavailable(errors[0] if errors else "the brokers did not answer")
        self._producer = producer

    def _find(self, producer: "Producer", topics: set[str]) -> None:
        """Were one topic missing, each retry would repeat the events of all the others."""
        for topic in sorted(topics - self._found):
            metadata = producer.list_topics(topic, timeout=self._settings.kafka_timeout_seconds)
            if error := metadata.topics[topic].error:
                raise clients.unavailable(f"the topic {topic}: {error.str()}")
            self._found.add(topic)
