"""The API and the pages, served from the running event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

import uvicorn

from matchday.api.application import Pages, build
from matchday.api.server import configure
from matchday.app.matchday import Matchday
from matchday.web.site import build_pages

LOOPBACK = "127.0.0.1"


class _Guest(uvicorn.Server):
    """Leaves Ctrl-C to whoever owns the loop."""

    capture_signals = nullcontext  # type: ignore[assignment]


@asynccontextmanager
async def hosting(
    opening: Callable[[], AbstractAsyncContextManager[Matchday]],
    port: int = 0,
    pages: Pages = build_pages,
) -> AsyncIterator[str]:
    """Yields the address. If the port is taken, any free one serves."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError:
        listener = socket.create_server((LOOPBACK, 0))
    # Connections inherit this. Without it each response's body waits 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    server = _Guest(configure(lambda: build(opening, pages), LOOPBACK, port))
    serving = asyncio.create_task(server.serve([listener]))
    try:
        while not (server.started or serving.done()):  # noqa: ASYNC110 - Uvicorn has no event.
            await asyncio.sleep(0.01)
        yield f"http://{LOOPBACK}:{port}"
    finally:
        server.should_exit = True
        await serving
