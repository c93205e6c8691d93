"""Proxies between Matchday and its servers, which can be cut or pointed elsewhere."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

# The messages of PostgreSQL's protocol that end a transaction, and any prepared statement.
COMMIT = b"Q\0\0\0\x0bCOMMIT\0"
SYNC = b"S\0\0\0\x04"
READ_BYTES = 1 << 16


class _Cut(NamedTuple):
    message: bytes
    lands_after_seconds: float | None
    made: asyncio.Future[None]


class Wire:
    def __init__(self, connect: Callable[[], Awaitable[Streams]]) -> None:
        self._connect = connect
        self._cuts: list[_Cut] = []
        self._carrying: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def listening(self, socket: Path) -> AsyncIterator[None]:
        server = await asyncio.start_unix_server(self._accept, socket)
        try:
            yield
        finally:
            server.close()
            for task in self._carrying:
                task.cancel()
            await asyncio.gather(*self._carrying, return_exceptions=True)

    async def cut(self, message: bytes, lands_after_seconds: float | None) -> None:
        """Hang up on the next client to send this. The server gets it this late, or never."""
        cut = _Cut(message, lands_after_seconds, asyncio.get_running_loop().create_future())
        self._cuts.append(cut)
        try:
            await cut.made
        finally:
            self._cuts.remove(cut)

    def _cut_for(self, data: bytes) -> _Cut | None:
        return next((c for c in self._cuts if data.endswith(c.message) and not c.made.done()), None)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._carry(reader, writer))
        self._carrying.add(task)
        task.add_done_callback(self._carrying.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _carry(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            server, to_server = await self._connect()
            replies = asyncio.create_task(_copy(server, to_client))
            try:
                while (data := await client.read(READ_BYTES)) and not to_server.is_closing():
                    if cut := self._cut_for(data):
                        cut.made.set_result(None)
                        to_client.close()
                        if cut.lands_after_seconds is None:
                            return
                        await asyncio.sleep(cut.lands_after_seconds)
                    if not to_server.is_closing():
                        to_server.write(data)
            finally:
                to_server.close()
                replies.cancel()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(READ_BYTES):
            if not writer.is_closing():
                writer.write(data)
    writer.close()
