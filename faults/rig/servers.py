"""PostgreSQL servers that can crash, and a Valkey with a replica to fail over to."""

import asyncio
import socket
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import redis.asyncio as redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from faults.rig.wires import Wire
from matchday.infra.servers import PrivatePostgres, private_postgres, valkey_program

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


class Valkey:
    """A primary and a replica behind one address, as a managed service has them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._program = valkey_program("server")
        self._ports: list[int] = []  # The primary's comes first.
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._wire = Wire(lambda: asyncio.open_connection(LOOPBACK, self._ports[0]))
        self.url = f"unix://{folder}/valkey.sock"

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            self._ports = [reserved_port(stack), reserved_port(stack)]
            for port in self._ports:
                stack.callback(self._kill, port)
                await self._start(port)
            await stack.enter_async_context(self._wire.listening(self._folder / "valkey.sock"))
            yield

    async def flush(self) -> None:
        await _command(self._ports[0], "FLUSHALL")
        await _command(self._ports[0], "SCRIPT", "FLUSH")

    async def fail_over(self, lag_seconds: float, overlap_seconds: float) -> None:
        """Promote the replica, which has missed the primary's last writes.

        During the overlap there are two primaries: old connections still reach the old one.
        """
        old, new = self._ports
        while (await _command(new, "ROLE"))[3] != b"connected":  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        await _command(new, "REPLICAOF", "NO", "ONE")
        await asyncio.sleep(lag_seconds)
        self._ports = [new, old]
        await asyncio.sleep(overlap_seconds)
        self._kill(old)
        await self._start(old)

    async def _start(self, port: int) -> None:
        self._launch(port)
        while self._processes[port].poll() is None:
            with suppress(redis.ConnectionError):
                await _command(port, "ROLE")
                return
            await asyncio.sleep(POLL_SECONDS)
        raise RuntimeError(f"{self._program} did not start.")

    def _launch(self, port: int) -> None:
        options = ["--bind", LOOPBACK, "--port", str(port), "--save", ""]
        options += ["--dbfilename", f"{port}.rdb", "--repl-diskless-sync-delay", "0"]
        if port != self._ports[0]:
            options += ["--replicaof", LOOPBACK, str(self._ports[0])]
        self._processes[port] = subprocess.Popen(
            [self._program, *options], cwd=self._folder, stdout=subprocess.DEVNULL
        )

    def _kill(self, port: int) -> None:
        if process := self._processes.pop(port, None):
            process.kill()
            process.wait()


async def _command(port: int, *words: str) -> Any:
    async with redis.Redis(host=LOOPBACK, port=port, retry=Retry(NoBackoff(), 0)) as client:
        return await client.execute_command(*words)  # type: ignore[no-untyped-call]
