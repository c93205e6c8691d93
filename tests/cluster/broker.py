"""Kafka for the tests: librdkafka's mock cluster, or the brokers in MATCHDAY_TEST_KAFKA_BROKERS."""

import asyncio
import json
import os
import secrets
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

VARIABLE = "MATCHDAY_TEST_KAFKA_BROKERS"
TOPICS = ("entries", "points", "matches", "rewards", "seasons", "users", "operations")
SECONDS = 30


class Record(NamedTuple):
    topic: str  # Without the prefix.
    key: str
    event: dict


class Broker:
    """Each has a prefix of its own. A real broker must create topics on demand."""

    def __init__(self):
        real = os.environ.get(VARIABLE)
        where = {"bootstrap.servers": real} if real else {"test.mock.num.brokers": 3}
        self._producer = Producer({"log_level": 3} | where)
        found = self._producer.list_topics(timeout=SECONDS).brokers.values()
        addresses = [f"{each.host}:{each.port}" for each in found]
        self.prefix = f"test-{secrets.token_hex(4)}"
        self.settings = {"kafka_brokers": addresses, "kafka_prefix": self.prefix}
        self._records = []
        self._reader = self._consumer(f"{self.prefix}.reader")
        self._reader.assign([each for topic in TOPICS for each in self.partitions(topic)])

    def close(self):
        self._reader.close()
        del self._producer  # The mock cluster ends with it.

    def partitions(self, topic):
        name = f"{self.prefix}.{topic}"
        while not (found := self._producer.list_topics(name, SECONDS).topics[name].partitions):
            pass
        return [TopicPartition(name, number, OFFSET_BEGINNING) for number in found]

    def send(self, topic, *values):
        for value in values:
            self._producer.produce(f"{self.prefix}.{topic}", value, partition=0)
        assert self._producer.flush(SECONDS) == 0

    async def records(self):
        """All that a consumer has seen so far."""
        for message in await asyncio.to_thread(self._reader.consume, 100_000, 0.1):
            assert not message.error()
            topic = message.topic().removeprefix(f"{self.prefix}.")
            self._records.append(Record(topic, message.key().decode(), json.loads(message.value())))
        return self._records

    async def events(self, name):
        """The data of each event of this name, once each."""
        found = {each.event["id"]: each.event for each in await self.records()}
        return [event["data"] for event in found.values() if event["topic"] == name]

    def committed(self, topic):
        """The feed consumers' offset in the partition that `send` writes."""
        consumer = self._consumer(f"{self.prefix}.feed")
        try:
            (found,) = consumer.committed([TopicPartition(f"{self.prefix}.{topic}", 0)], SECONDS)
            return max(found.offset, 0)
        finally:
            consumer.close()

    def _consumer(self, group):
        brokers = ",".join(self.settings["kafka_brokers"])
        return Consumer({"bootstrap.servers": brokers, "group.id": group, "log_level": 3})
