"""Serving the API with uvicorn, in one process or several."""

import gc
import resource
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from matchday.api.application import Pages, build
from matchday.api.door import Door
from matchday.api.protocol import Protocol
from matchday.app.exporter import STALLED_SECONDS
from matchday.app.matchday import Matchday, open_matchday
from matchday.app.processes import start_process
from matchday.app.rounds import doing_rounds
from matchday.infra.settings import Settings

FINISH_SECONDS = 20  # For the requests in flight, once no more are taken.
# Longer than a load balancer's, or it would now and then send a request on a closing connection.
KEEP_ALIVE_SECONDS = 75
# A rush keeps thousands of short-lived objects alive at once. Collecting at the default of 700
# would walk through them again and again.
YOUNG_OBJECTS = 50_000


class _Processes(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        """Only once one has died: a ping to one that is still starting would hold up a SIGTERM."""
        if any(each.exitcode is not None for each in self.processes):
            super().keep_subprocess_alive()

    def terminate_all(self) -> None:
        """Left open here, the port would go on taking connections that nobody will answer."""
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def configure(application: object, host: str, port: int, processes: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        application,  # type: ignore[arg-type]
        factory=True,
        host=host,
        port=port,
        workers=processes,
        loop="uvloop",
        http=Protocol,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,  # `Rush` reads them for the routes that need a caller's address.
        server_header=False,
        backlog=4096,
        timeout_worker_healthcheck=STALLED_SECONDS,  # A busy machine starts a process slowly.
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=FINISH_SECONDS,
    )


def serve(
    settings: Settings, host: str, port: int, processes: int, pages: Pages | None = None
) -> None:
    # Uvicorn drains on SIGTERM and then raises it again. That must unwind, so the worker stops too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = configure(partial(_application, settings, pages), host, port, processes)
    config.timeout_lame_duck = settings.drain_seconds
    config.http = partial(Protocol, max_connections=_room_for(settings.max_connections))  # type: ignore[assignment]
    if processes == 1:
        uvicorn.Server(config).run()
    else:
        _Processes(config, sockets=[config.bind_socket()]).run()


def _room_for(connections: int) -> int:
    """Allow this process and its children the files that they need, as far as the system will."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return connections
    wanted = max(soft, 2 * connections)
    with suppress(ValueError):  # macOS has a lower ceiling than the one that it reports.
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return min(connections, resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4)


def _application(settings: Settings, pages: Pages | None) -> Door:
    @asynccontextmanager
    async def opening() -> AsyncIterator[Matchday]:
        async with open_matchday(settings) as matchday, doing_rounds(matchday, "api"):
            gc.freeze()
            gc.set_threshold(YOUNG_OBJECTS)
            yield matchday

    start_process(settings)
    return build(opening, pages)
