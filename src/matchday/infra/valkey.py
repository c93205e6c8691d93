"""Valkey: counters, a shared cache and push. It is fast, and never the truth."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import redis.asyncio as redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from matchday.engine.errors import Unavailable

# A join waits for Valkey while it holds locks, so this stays under the barrier's stall limit.
TIMEOUT_SECONDS = 2
MAX_CONNECTIONS = 64
RESUBSCRIBE_SECONDS = 1

log = logging.getLogger(__name__)


class Valkey:
    def __init__(self, url: str, installation: str) -> None:
        # The one retry gets past a pooled connection that died. Every command we send may repeat.
        self.client = redis.Redis.from_pool(
            redis.BlockingConnectionPool.from_url(
                url,
                max_connections=MAX_CONNECTIONS,
                timeout=TIMEOUT_SECONDS,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            )
        )
        self._prefix = f"matchday:{installation}:"
        self._listeners: dict[str, list[Callable[[int], object]]] = defaultdict(list)

    def key(self, name: str) -> str:
        """Installations that share a server do not share keys."""
        return self._prefix + name

    def on(self, topic: str, listener: Callable[[int], object]) -> None:
        """Hear when the thing with some id changes. Signals can be lost: also poll."""
        self._listeners[topic].append(listener)

    async def signal(self, topic: str, subject: int) -> None:
        """Tell this process at once, and the others if Valkey can be reached."""
        self._hear(topic, subject)
        with suppress(RedisError):
            await self.client.publish(self.key("signals"), f"{topic} {subject}")

    async def listen(self) -> None:
        while True:
            try:
                async with self.client.pubsub(ignore_subscribe_messages=True) as channel:
                    await channel.subscribe(self.key("signals"))
                    while True:
                        if message := await channel.get_message(timeout=RESUBSCRIBE_SECONDS):
                            topic, subject = message["data"].decode().split()
                            self._hear(topic, int(subject))
            except RedisError as error:
                log.warning("Valkey cannot be reached, so changes arrive by polling: %s", error)
                await asyncio.sleep(RESUBSCRIBE_SECONDS)

    def _hear(self, topic: str, subject: int) -> None:
        for listener in self._listeners[topic]:
            listener(subject)


@contextmanager
def required() -> Iterator[None]:
    """For work that has to wait while Valkey is away."""
    try:
        yield
    except RedisError as error:
        raise Unavailable("valkey_unavailable", "Valkey is busy or cannot be reached.") from error
