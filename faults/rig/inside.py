"""What runs in an API or worker process: Matchday's own entry point, and a line from the rig."""

import asyncio
import os
import resource
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from unittest.mock import patch

import time_machine

from faults.guards import GUARDS
from faults.rig.servers import LOOPBACK
from matchday.api import server
from matchday.app.processes import run_worker
from matchday.infra import barrier, database, jobs
from matchday.infra.settings import Settings
from matchday.wallet import deposits

# Waits are cut to seconds, so that a short pause outlasts them and recovery takes little time.
HURRIED: list[tuple[object, str, float]] = [
    (barrier, "STALL_SECONDS", 2),
    (barrier, "EXCLUSIVE_STALL_SECONDS", 3),
    (deposits, "FINISH_AFTER_SECONDS", 1),
    (jobs, "MAX_RETRY_SECONDS", 1),
    (jobs, "POLL_SECONDS", 1),
]
HURRIED_SESSION = {"idle_in_transaction_session_timeout": "3s"}
FULL_DISK_BYTES = 100  # Less than any file of a field, so each is left half written.


def main(settings: Settings, port: int | None, without: str | None, line: socket.socket) -> None:
    """Serve on a port, or with none be a worker. The log goes down the line."""
    for descriptor in (1, 2):
        os.dup2(line.fileno(), descriptor)
    for owner, name, value in HURRIED:
        patch.object(owner, name, value).start()
    database.SESSION.update(HURRIED_SESSION)
    for change in GUARDS[without].patches if without else ():
        patch(*change).start()
    threading.Thread(target=_Orders().obey, args=[line], daemon=True).start()
    if port is None:
        run_worker(settings)
    else:
        server.serve(settings, LOOPBACK, port, processes=1)


class _Orders:
    """The faults that only the process itself can bring about."""

    def __init__(self) -> None:
        self._travel: time_machine.travel | None = None
        self._crons: list[tuple[asyncio.AbstractEventLoop, Callable[[], Awaitable[object]]]] = []
        work = jobs.work

        async def noting_crons(
            duties: jobs.Duties, settings: Settings, stop: asyncio.Event
        ) -> None:
            loop = asyncio.get_running_loop()
            self._crons += [(loop, action) for _, action in duties.crons.values()]
            await work(duties, settings, stop)

        patch.object(jobs, "work", noting_crons).start()

    def obey(self, line: socket.socket) -> None:
        for order in line.makefile():
            name, *numbers = order.split()
            getattr(self, name)(*map(int, numbers))
            line.sendall(b"obeyed\n")

    def skew(self, seconds: int) -> None:
        if self._travel:
            self._travel.stop()
        self._travel = time_machine.travel(time.time() + seconds) if seconds else None
        if self._travel:
            self._travel.start()

    def fill_disk(self, is_full: int) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (FULL_DISK_BYTES if is_full else most, most))

    def fire_crons(self) -> None:
        for loop, action in self._crons:
            asyncio.run_coroutine_threadsafe(_fire(action), loop)


async def _fire(action: Callable[[], Awaitable[object]]) -> None:
    try:
        await action()
    except Exception as error:
        jobs.report("An extra cron", error)
