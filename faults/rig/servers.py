"""PostgreSQL servers that can crash, and ports for the other servers."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path

import psutil

from faults.rig.wires import Wire
from matchday.infra.servers import PrivatePostgres, private_postgres

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.02


async def until(condition: Callable[[], bool]) -> None:
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)


def reserved_port(stack: AsyncExitStack) -> int:
    """Stays bound, so that no other program is given the port while our server is down."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((LOOPBACK, 0))
    port: int = holder.getsockname()[1]
    return port


class Postgres:
    """One of Matchday's private servers, so that recovery is also the product's own."""

    server: PrivatePostgres

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._uses = ExitStack()
        self.wire = Wire(lambda: asyncio.open_unix_connection(self.server.socket))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self._uses:
            await self._start()
            # Only a use on the main thread stops the server when this process is told to end.
            self._uses.enter_context(private_postgres(self._folder))
            async with self.wire.listening(self._folder / self.server.socket.name):
                yield

    def url_by_wire(self, database: str) -> str:
        return self.server.url(database).replace(str(self.server.home.sockets), str(self._folder))

    async def crash(self, down_seconds: float) -> None:
        """Kill every process of the server, which loses all that it had only in memory."""
        pid = (self.server.cluster / "postmaster.pid").read_text().partition("\n")[0]
        postmaster = psutil.Process(int(pid))
        postmaster.suspend()  # So that it starts no child meanwhile.
        for process in [*postmaster.children(), postmaster]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        try:
            await asyncio.sleep(down_seconds)
        finally:
            await self._start()

    async def _start(self) -> None:
        use = private_postgres(self._folder)
        starting = asyncio.ensure_future(asyncio.to_thread(self._uses.enter_context, use))
        try:
            await asyncio.shield(starting)
        finally:
            self.server = await starting  # A start that was abandoned would never be stopped.
