"""A Valkey primary with a replica to fail over to."""

import asyncio
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import redis.asyncio as redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from faults.rig.servers import LOOPBACK, POLL_SECONDS, reserved_port
from faults.rig.wires import Wire
from matchday.infra.servers import valkey_program

SERVICE = "matchday"
PATIENCE_SECONDS = 90  # A Sentinel that was starved of time does nothing for half a minute.


class Valkey:
    """Both are behind one address, as a managed service has them."""

    settings: dict[str, Any]

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._program = valkey_program("server")
        self._ports: list[int] = []  # The primary's comes first.
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            self._ports = [reserved_port(stack), reserved_port(stack)]
            for port in self._ports:
                stack.callback(self._kill, port)
                await self._start_server(port)
            await self._open(stack)
            yield

    async def flush(self) -> None:
        await _command(self._ports[0], "FLUSHALL")
        await _command(self._ports[0], "SCRIPT", "FLUSH")

    async def rewind(self, seconds: float) -> None:
        """Put the spot counters back to where they were, with no sign that anything happened."""
        port = self._ports[0]
        async with asyncio.timeout(seconds):
            keys = await _wait_for(bool, port, "KEYS", "*:spots:{*}")
        kept = {key: await _command(port, "DUMP", key) for key in keys}
        await asyncio.sleep(seconds)
        for key, value in kept.items():
            if value:
                await _command(port, "RESTORE", key, 0, value, "REPLACE")

    async def fail_over(self, lag_seconds: float, overlap_seconds: float) -> None:
        """Promote the replica, which has missed the primary's last writes.

        During the overlap there are two primaries: old connections still reach the old one.
        """
        old, new = self._ports
        await _wait_for(lambda role: role[3] == b"connected", new, "ROLE")
        await _command(new, "CONFIG", "SET", "masteruser", "nobody", "masterauth", "wrong")
        await _command(old, "CLIENT", "KILL", "TYPE", "replica")
        await asyncio.sleep(lag_seconds)
        await self._promote(new)
        self._ports = [new, old]
        await asyncio.sleep(overlap_seconds)
        self._kill(old)
        await self._start_server(old)

    async def _open(self, stack: AsyncExitStack) -> None:
        wire = Wire(lambda: asyncio.open_connection(LOOPBACK, self._ports[0]))
        await stack.enter_async_context(wire.listening(self._folder / "valkey.sock"))
        self.settings = {"valkey_url": f"unix://{self._folder}/valkey.sock"}

    async def _promote(self, port: int) -> None:
        await _command(port, "REPLICAOF", "NO", "ONE")

    async def _start_server(self, port: int) -> None:
        lines = ['save ""', f"dbfilename {port}.rdb", "repl-diskless-sync-delay 0"]
        if port != self._ports[0]:
            lines += [f"replicaof {LOOPBACK} {self._ports[0]}"]
        self._launch(port, lines)
        await _wait_for(bool, port, "ROLE")

    def _launch(self, port: int, lines: list[str], *options: str) -> None:
        configuration = self._folder / f"{port}.conf"
        configuration.write_text("\n".join([f"bind {LOOPBACK}", f"port {port}", *lines, ""]))
        self._processes[port] = subprocess.Popen(
            [self._program, configuration, *options], cwd=self._folder, stdout=subprocess.DEVNULL
        )

    def _kill(self, port: int) -> None:
        if process := self._processes.pop(port, None):
            process.kill()
            process.wait()


class WatchedValkey(Valkey):
    """Matchday asks a Sentinel for the primary. Failing over takes seconds longer."""

    async def _open(self, stack: AsyncExitStack) -> None:
        self._sentinel = port = reserved_port(stack)
        stack.callback(self._kill, port)
        watch = f"sentinel monitor {SERVICE} {LOOPBACK} {self._ports[0]} 1"
        self._launch(port, [watch], "--sentinel")
        await _wait_for(bool, port, "PING")
        self.settings = {"valkey_sentinels": [f"{LOOPBACK}:{port}"], "valkey_service": SERVICE}

    async def _promote(self, port: int) -> None:
        await _wait_for(bool, self._sentinel, "SENTINEL", "FAILOVER", SERVICE)
        ask = "SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE
        await _wait_for(lambda address: int(address[1]) == port, self._sentinel, *ask)


async def _command(port: int, *words: object) -> Any:
    async with redis.Redis(host=LOOPBACK, port=port, retry=Retry(NoBackoff(), 0)) as client:
        return await client.execute_command(*words)  # type: ignore[no-untyped-call]


async def _wait_for(is_right: Callable[[Any], bool], port: int, *words: object) -> Any:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while True:
            with suppress(redis.RedisError):
                if is_right(answer := await _command(port, *words)):
                    return answer
            await asyncio.sleep(5 * POLL_SECONDS)
