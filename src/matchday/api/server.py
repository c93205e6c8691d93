"""Serving the API with uvicorn, in one process or several."""

import gc
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from matchday.api.application import Pages, build
from matchday.api.protocol import Protocol
from matchday.api.rush import Rush
from matchday.app.matchday import Matchday, open_matchday
from matchday.app.processes import start_process
from matchday.infra.settings import Settings

DRAIN_SECONDS = 20
# A rush keeps thousands of short-lived objects alive at once. Collecting at the default of 700
# would walk through them again and again.
YOUNG_OBJECTS = 50_000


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
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )


def serve(
    settings: Settings, host: str, port: int, processes: int, pages: Pages | None = None
) -> None:
    # Uvicorn drains on SIGTERM and then raises it again. That must unwind, so the worker stops too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = configure(partial(_application, settings, pages), host, port, processes)
    if processes == 1:
        uvicorn.Server(config).run()
    else:
        Multiprocess(config, sockets=[config.bind_socket()]).run()


def _application(settings: Settings, pages: Pages | None) -> Rush:
    @asynccontextmanager
    async def opening() -> AsyncIterator[Matchday]:
        async with open_matchday(settings) as matchday:
            gc.freeze()
            gc.set_threshold(YOUNG_OBJECTS)
            yield matchday

    start_process()
    return build(opening, pages)
