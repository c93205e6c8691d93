"""Server-sent events that announce a match's pointer.

An event holds the whole pointer, so a client only ever needs the newest. Nothing is queued for
anyone: one watcher per match keeps one frame, and wakes its clients when that changes.
"""

import asyncio
import resource
import time
from collections.abc import AsyncGenerator
from contextlib import suppress

from matchday.engine.errors import Unavailable
from matchday.infra.jobs import report
from matchday.infra.resources import Resources
from matchday.live.documents import Document
from matchday.live.pointers import POLL_SECONDS, TOPICS, Pointers

GAP_SECONDS = 0.25  # Between events. Every one sends the whole crowd back for pages.
OPENING = b"retry: 3000\n\n"
KEEP_ALIVE = b":\n\n"


class _Watcher:
    def __init__(
        self, pointers: Pointers, match_id: int, first: Document, keep_alive_seconds: float
    ) -> None:
        self.clients = 0
        self.signalled = asyncio.Event()
        self.woken = asyncio.Event()
        self._announce(first)
        self.task = asyncio.create_task(self._watch(pointers, match_id, keep_alive_seconds))

    def _announce(self, pointer: Document) -> None:
        self.event_id = pointer.digest
        self.frame = b"id: %s\nevent: latest\ndata: %s\n\n" % (self.event_id.encode(), pointer.body)

    async def _watch(self, pointers: Pointers, match_id: int, keep_alive_seconds: float) -> None:
        woken_at = time.monotonic()
        while True:
            self.signalled.clear()
            announced = self.event_id
            try:
                self._announce((await pointers.get(match_id)).document)
            except Exception as error:
                report(f"Watching match {match_id}", error)
            if self.event_id != announced or time.monotonic() - woken_at >= keep_alive_seconds:
                self.woken.set()
                self.woken, woken_at = asyncio.Event(), time.monotonic()
                await asyncio.sleep(GAP_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(POLL_SECONDS, keep_alive_seconds)):
                    await self.signalled.wait()


class Streams:
    def __init__(self, resources: Resources, pointers: Pointers) -> None:
        self.clients = 0
        self._pointers = pointers
        self._watchers: dict[int, _Watcher] = {}
        self._keep_alive_seconds = resources.settings.stream_keep_alive_seconds
        self._max_clients = resources.settings.stream_clients
        # Each client holds a file descriptor, and half of those are left for everything else.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if descriptors != resource.RLIM_INFINITY:
            self._max_clients = min(self._max_clients, descriptors // 2)
        for topic in TOPICS:
            resources.valkey.on(topic, self._hear)

    async def open(self, match_id: int, last_event_id: str | None) -> AsyncGenerator[bytes, None]:
        """Refuse now, or return frames without end. Closing them gives the client's place back."""
        frames = self._frames(match_id, last_event_id)
        await anext(frames)
        return frames

    async def _frames(self, match_id: int, sent: str | None) -> AsyncGenerator[bytes, None]:
        first = (await self._pointers.get(match_id)).document
        if self.clients >= self._max_clients:
            raise Unavailable("streams_full", "This server has no room for a stream. Poll instead.")
        if match_id not in self._watchers:
            self._watchers[match_id] = _Watcher(
                self._pointers, match_id, first, self._keep_alive_seconds
            )
        watcher = self._watchers[match_id]
        watcher.clients += 1
        self.clients += 1
        try:
            yield b""  # To `open`: the client is admitted.
            yield OPENING
            while True:
                if sent == watcher.event_id:
                    await watcher.woken.wait()
                frame = KEEP_ALIVE if sent == watcher.event_id else watcher.frame
                sent = watcher.event_id
                yield frame
        finally:
            self.clients -= 1
            watcher.clients -= 1
            if not watcher.clients:
                self._watchers.pop(match_id).task.cancel()

    def _hear(self, match_id: int) -> None:
        if watcher := self._watchers.get(match_id):
            watcher.signalled.set()
