"""Tells a database server that hangs from one that is only working hard.

A frozen or cut-off server closes no connection, so its callers would wait for ever, holding locks
in other databases. A time limit on statements would end honest long ones too. So while any
connection is in use for long, the server is asked a trivial question on another. If that gets no
answer, every connection to it is ended, and callers are refused at once until one does.
"""

import asyncio
import logging
import time
from datetime import datetime
from typing import Any
from weakref import WeakKeyDictionary

import asyncpg

LOOK_SECONDS = 0.5
SUSPECT_SECONDS = 1
# Counted in looks, so that a stall of this process does not count against the server.
SILENT_LOOKS = 10
SILENT_SECONDS = SILENT_LOOKS * LOOK_SECONDS

STARTED_AT = "SELECT pg_postmaster_start_time()"

log = logging.getLogger(__name__)


class Watchdog:
    def __init__(self, name: str, url: str) -> None:
        self.is_hung = False
        self._name = name
        self._url = url
        self._uses: dict[object, float] = {}  # When each began, oldest first.
        self._servers: WeakKeyDictionary[asyncpg.Connection[Any], datetime] = WeakKeyDictionary()
        self._line: asyncpg.Connection[Any] | None = None

    async def adopt(self, connection: "asyncpg.Connection[Any]") -> None:
        self._servers[connection] = await connection.fetchval(STARTED_AT)

    def begin_use(self) -> object:
        self._uses[use := object()] = time.monotonic()
        return use

    def end_use(self, use: object) -> None:
        del self._uses[use]

    async def watch(self) -> None:
        try:
            while True:
                await asyncio.sleep(LOOK_SECONDS)
                now = time.monotonic()
                if self.is_hung or now - next(iter(self._uses.values()), now) > SUSPECT_SECONDS:
                    await self._examine()
                else:
                    self._hang_up()
        finally:
            self._hang_up()

    async def _examine(self) -> None:
        asking = asyncio.ensure_future(self._ask())
        try:
            for _ in range(SILENT_LOOKS):
                await asyncio.wait([asking], timeout=LOOK_SECONDS)
            is_silent = not asking.done()
        finally:
            asking.cancel()
        if is_silent != self.is_hung:
            news = "has stopped answering" if is_silent else "is no longer silent"
            log.warning("The %s database %s.", self._name, news)
        self.is_hung = is_silent
        if is_silent or isinstance(asking.exception(), OSError):
            self._hang_up()
            self._cut(sparing=None)
        elif asking.exception():  # It refuses us, as when it is full, and so is alive.
            self._hang_up()
        else:
            # After a failover the URL leads to a new server, and the old one may never answer.
            self._cut(sparing=asking.result())

    async def _ask(self) -> datetime:
        self._line = self._line or await asyncpg.connect(self._url)
        started_at: datetime = await self._line.fetchval(STARTED_AT)
        return started_at

    def _cut(self, sparing: datetime | None) -> None:
        for connection, started_at in list(self._servers.items()):
            if started_at != sparing:
                connection.terminate()

    def _hang_up(self) -> None:
        if self._line:
            self._line.terminate()
        self._line = None
