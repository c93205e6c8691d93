"""Feed events from Kafka. Each provider has a topic, so the right to write it stands for a key."""

import asyncio
import logging
from typing import Annotated

import msgspec
from msgspec import Meta

from matchday.engine.errors import Invalid, Malformed, MatchdayError
from matchday.feed.ingestion import ingest
from matchday.feed.log import LOCAL, SCORER
from matchday.infra import outbox
from matchday.infra.kafka.receiving import Message, Receiver
from matchday.infra.resources import Resources
from matchday.infra.statements import write
from matchday.sports.events import FeedEvent
from matchday.sports.files import explain

QUOTED_BYTES = 2_000  # Of a message that is set aside. The whole of it stays in its topic.

log = logging.getLogger(__name__)


class FeedMessage(msgspec.Struct, forbid_unknown_fields=True):
    match_id: Annotated[int, Meta(ge=1, le=2**53)]
    events: Annotated[list[FeedEvent], Meta(max_length=10_000)]


class FeedTopics:
    def __init__(self, resources: Resources) -> None:
        settings = resources.settings
        if reserved := {LOCAL, SCORER}.intersection(settings.kafka_feed_providers):
            raise Invalid(
                "bad_setting", f"MATCHDAY_KAFKA_FEED_PROVIDERS: {min(reserved)} is not a provider."
            )
        self._resources = resources
        self._group = f"{settings.kafka_prefix}.feed"
        self._providers = {f"{self._group}.{name}": name for name in settings.kafka_feed_providers}

    async def consume(self, stop: asyncio.Event) -> None:
        if self._providers:
            receiver = Receiver(self._resources.settings, self._group, self._take, self._set_aside)
            await receiver.run(list(self._providers), stop)

    async def _take(self, message: Message) -> None:
        try:
            sent = msgspec.json.decode(message.value, type=FeedMessage)
        except msgspec.ValidationError as error:
            raise Invalid("event_invalid", f"The message is wrong: {explain(error)}.") from None
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise Malformed("bad_json", "The message is not JSON.") from None
        await ingest(self._resources, sent.match_id, sent.events, self._providers[message.topic])

    async def _set_aside(self, message: Message, refusal: MatchdayError) -> None:
        log.warning("Message %s:%d:%d is set aside. %s", *message[:3], refusal)
        event = outbox.publishing(
            "feed.rejected",
            provider=self._providers[message.topic],
            partition=message.partition,
            offset=message.offset,
            code=refusal.code,
            detail=refusal.detail[:QUOTED_BYTES],
            excerpt=message.value[:QUOTED_BYTES].decode(errors="replace"),
        )
        async with self._resources.core.connection() as connection:
            await write(connection, event)
