"""Read replicas, for display only.

A read goes to the replica only once that has replayed all that the primary had committed when the
read began. So nobody is shown a state from before their own write, whichever process took it, and
no process needs to remember who wrote what. Reads that arrive together share one such check.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import asyncpg

from matchday.engine.errors import MatchdayError, Unavailable
from matchday.infra.database import Connection, Database, Vet

Result = TypeVar("Result")

PATIENCE_SECONDS = 0.25  # For the replica to catch up, or to connect.
POLL_SECONDS = 0.002
REST_SECONDS = 1  # How long a replica that failed the check is left alone.

_REPLAYED = "SELECT pg_is_in_recovery() AND pg_last_wal_replay_lsn() >= $1"

log = logging.getLogger(__name__)


class Replica(Database):
    """Reads from the primary instead while the replica lags or cannot be reached."""

    def __init__(self, primary: Database, url: str, pool_size: int, vet: Vet) -> None:
        super().__init__(f"{primary.name} replica", url, pool_size, vet)
        self._primary = primary
        self._turn = asyncio.Lock()
        self._next_check: asyncio.Future[bool] | None = None
        self._rests_until = 0.0
        self._is_in_use = True

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        source = super().connection if await self._is_current() else self._primary.connection
        async with source() as connection:
            yield connection

    async def _query(self, ask: Callable[[Connection], Awaitable[Result]]) -> Result:
        if await self._is_current():
            try:
                async with super().connection() as connection:
                    return await ask(connection)
            except Unavailable:  # Replaying can cancel a read, too.
                self._note(is_usable=False)
        return await self._primary._query(ask)

    async def _is_current(self) -> bool:
        if time.monotonic() < self._rests_until:
            return False
        if self._next_check is None:
            self._next_check = asyncio.ensure_future(self._check())
        return await asyncio.shield(self._next_check)

    async def _check(self) -> bool:
        async with self._turn:
            # Whoever comes from now on may have written after the position that this check reads.
            self._next_check = None
            if time.monotonic() < self._rests_until:
                return False
            position = await self._primary.fetchval("SELECT pg_current_wal_flush_lsn()")
            # Not cancelled at the limit: that would wait for a hung server to acknowledge it.
            catching_up = asyncio.ensure_future(self._reaches(position))
            await asyncio.wait([catching_up], timeout=PATIENCE_SECONDS)
            is_usable = catching_up.done() and catching_up.result()
            self._note(is_usable=is_usable)
            return is_usable

    async def _reaches(self, position: int) -> bool:
        give_up = time.monotonic() + PATIENCE_SECONDS
        try:
            async with super().connection() as connection:
                while time.monotonic() < give_up:
                    if await connection.fetchval(_REPLAYED, position):
                        return True
                    await asyncio.sleep(POLL_SECONDS)
        except (MatchdayError, asyncpg.PostgresError) as error:
            log.debug("The %s cannot be read: %s", self.name, error)
        return False

    def _note(self, *, is_usable: bool) -> None:
        if is_usable != self._is_in_use:
            news = "is in use again" if is_usable else "is behind or away, so the primary is read"
            log.warning("The %s %s.", self.name, news)
        self._is_in_use = is_usable
        if not is_usable:
            self._rests_until = time.monotonic() + REST_SECONDS
