"""A bound on the work that readers can cause. What does not fit is refused, never piled up."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from matchday.engine.errors import Unavailable

MAX_WAIT_SECONDS = 15
MAX_REST_SECONDS = 3  # A kernel's first compilation is slow, and says nothing about the load.


class Turns:
    """After each piece of work its slot rests, for `rest` times as long as the work took."""

    def __init__(self, slots: int, waiting: int, rest: float = 0) -> None:
        self._slots = asyncio.Semaphore(slots)
        self._max_waiting = waiting
        self._rest = rest
        self._waiting = 0

    @property
    def is_busy(self) -> bool:
        return self._slots.locked()

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        await self._wait()
        began = time.monotonic()
        try:
            yield
        finally:
            if rest_seconds := min((time.monotonic() - began) * self._rest, MAX_REST_SECONDS):
                asyncio.get_running_loop().call_later(rest_seconds, self._slots.release)
            else:
                self._slots.release()

    async def _wait(self) -> None:
        if self.is_busy and self._waiting >= self._max_waiting:
            raise _busy()
        self._waiting += 1
        try:
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                await self._slots.acquire()
        except TimeoutError:
            raise _busy() from None
        finally:
            self._waiting -= 1


def _busy() -> Unavailable:
    return Unavailable("standings_busy", "Too many such standings are being asked for. Try again.")
