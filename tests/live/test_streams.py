"""Server-sent events."""

import asyncio
import json
import socket
from contextlib import aclosing, asynccontextmanager

import pytest
import uvicorn

from matchday.api.application import build
from matchday.api.server import configure
from matchday.feed.ingestion import ingest
from matchday.live import streams
from tests.world import FIXTURE, refused, until

pytestmark = pytest.mark.feed


@pytest.fixture
def overrides():
    return {"stream_clients": 300, "stream_keep_alive_seconds": 0.05}


@pytest.fixture(autouse=True)
def _no_gap(monkeypatch):
    monkeypatch.setattr(streams, "GAP_SECONDS", 0)


@pytest.fixture
async def server(matchday):
    """Unlike `http`, it serves the test's own Matchday, and would wait for ever to stop."""

    @asynccontextmanager
    async def opened():
        yield matchday

    config = configure(lambda: build(opened), "127.0.0.1", 0)
    config.timeout_graceful_shutdown = None
    running = uvicorn.Server(config)
    running.task = asyncio.create_task(running.serve())
    await until(lambda: running.started)
    yield running
    running.should_exit = running.force_exit = True
    await running.task


@asynccontextmanager
async def idle_client(server, match):
    """Asks for a stream, and never reads it."""
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        client.connect(server.servers[0].sockets[0].getsockname())
        client.sendall(b"GET /v1/matches/%d/stream HTTP/1.1\r\nHost: test\r\n\r\n" % match.id)
        yield


async def frames_of(response):
    """Each frame as a dict of its fields. A keep-alive has one, with no name."""
    frame = {}
    async for line in response.aiter_lines():
        if line:
            name, _, value = line.partition(":")
            frame[name] = value.strip()
        else:
            yield frame
            frame = {}


async def next_event(frames):
    async for frame in frames:
        if "data" in frame:
            return frame["id"], json.loads(frame["data"])
    raise AssertionError("The stream ended.")


async def test_a_stream_announces_versions_keeps_alive_and_resumes(world, http):
    match = await world.match()
    url = f"/matches/{match.id}/stream"
    await ingest(world.resources, match.id, FIXTURE.events[:10])
    async with http.stream("GET", url) as response, aclosing(frames_of(response)) as frames:
        assert response.headers["content-type"].startswith("text/event-stream")
        assert response.headers["cache-control"] == "no-store"
        first_id, first = await next_event(frames)
        assert (first["points_version"], first["ranks_version"]) == (1, None)
        assert await anext(frames) == {"": ""}
        await ingest(world.resources, match.id, FIXTURE.events[10:20])
        second_id, second = await next_event(frames)
        assert second["points_version"] == 2

    for last_id, resumed in ((first_id, second_id), ("nonsense", second_id), (second_id, None)):
        async with (
            http.stream("GET", url, headers={"Last-Event-ID": last_id}) as response,
            aclosing(frames_of(response)) as frames,
        ):
            assert "retry" in await anext(frames)
            assert (await anext(frames)).get("id") == resumed
    assert (await http.get("/matches/999/stream")).json()["code"] == "no_such_match"


async def test_clients_are_bounded_share_one_watcher_and_have_nothing_queued(world, matchday):
    match, live = await world.match(), matchday.live
    clients = await asyncio.gather(*(live.streams.open(match.id, None) for _ in range(300)))
    with refused("streams_full"):
        await live.streams.open(match.id, None)

    def watchers():
        return sum(task.get_coro().__name__ == "_watch" for task in asyncio.all_tasks())

    assert watchers() == 1
    for start in (0, 10, 20):
        await ingest(world.resources, match.id, FIXTURE.events[start : start + 10])
    keen, *behind = clients
    while b'"points_version":3' not in await anext(keen):
        pass
    for frames in behind:
        assert await anext(frames) == streams.OPENING
        assert b'"points_version":3' in await anext(frames)
    for frames in clients:
        await frames.aclose()
    assert live.streams.clients == 0
    await until(lambda: not watchers())


async def test_a_client_that_does_not_read_is_dropped(world, matchday, server, monkeypatch):
    monkeypatch.setattr(streams, "KEEP_ALIVE", b":" * 4_000 + b"\n\n")
    async with idle_client(server, await world.match()):
        await until(lambda: matchday.live.streams.clients == 1)
        await until(lambda: matchday.live.streams.clients == 0)
        assert not server.server_state.connections


async def test_streams_end_when_a_client_leaves_and_when_the_server_stops(world, matchday, server):
    match = await world.match()
    async with idle_client(server, match):
        async with idle_client(server, match):
            await until(lambda: matchday.live.streams.clients == 2)
        await until(lambda: matchday.live.streams.clients == 1)
        server.should_exit = True
        await until(server.task.done)
        await until(lambda: matchday.live.streams.clients == 0)
