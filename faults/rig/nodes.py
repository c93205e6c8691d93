"""API and worker processes, seen from outside."""

import asyncio
import multiprocessing
import os
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from faults.rig import inside
from matchday.infra.settings import Settings

RESTART_SECONDS = 0.3

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["faults.rig.warm"])


class Node:
    """A process that is started again whenever it ends, as a service manager would."""

    def __init__(
        self, name: str, settings: Settings, port: int | None, without: str | None
    ) -> None:
        self.name = name
        self.port = port
        self.log: list[str] = []
        self._arguments = settings, port, without
        self._up = asyncio.Event()
        self._obeyed = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        keeping = asyncio.create_task(self._keep_up())
        try:
            yield
        finally:
            keeping.cancel()
            with suppress(asyncio.CancelledError):
                await keeping

    async def kill(self) -> None:
        await self._up.wait()
        self._up.clear()
        self._process.kill()

    async def pause(self, seconds: float) -> None:
        await self._up.wait()
        self._signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(seconds)
        finally:
            self._signal(signal.SIGCONT)

    async def order(self, *words: object) -> None:
        """Return once the process has done it."""
        await self._up.wait()
        self._obeyed.clear()
        self._line.write(f"{' '.join(map(str, words))}\n".encode())
        await self._obeyed.wait()

    def _signal(self, number: signal.Signals) -> None:
        if self._process.pid and self._process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    async def _keep_up(self) -> None:
        while True:
            ours, theirs = socket.socketpair()
            reader, self._line = await asyncio.open_connection(sock=ours, limit=1 << 24)
            self._process = _forks.Process(target=inside.main, args=[*self._arguments, theirs])
            with theirs:
                self._process.start()
            try:
                self._up.set()
                with suppress(ConnectionError):
                    async for line in reader:
                        if line.endswith(b"obeyed\n"):
                            self._obeyed.set()
                        else:
                            self.log.append(line.decode(errors="replace"))
            finally:
                self._up.clear()
                self._obeyed.set()
                self._line.close()
                self._process.kill()
                self._process.join()
            await asyncio.sleep(RESTART_SECONDS)
