"""A closed-loop HTTP client on loopback. It shares the server's cores, so it does very little."""

import asyncio
import gc
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
import uvloop

CONNECTIONS = 256
GIVE_UP_SECONDS = 60  # After the sending stops.


@dataclass(frozen=True)
class Measured:
    statuses: Counter[int]
    per_second: float
    p50_ms: float
    p99_ms: float


def request(method: str, path: str, body: bytes = b"", headers: Mapping[str, str] = {}) -> bytes:
    lines = [f"{method} {path} HTTP/1.1", "Host: benchmark"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    if body:
        lines += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, "", ""]).encode() + body


def send(
    port: int, requests: Iterable[bytes], seconds: float, connections: int = CONNECTIONS
) -> Measured:
    """Send the requests until they or the time run out. An iterator keeps what was not sent."""
    gc.disable()
    try:
        return uvloop.run(sending(port, requests, seconds, connections))
    finally:
        gc.enable()


async def sending(
    port: int, requests: Iterable[bytes], seconds: float, connections: int
) -> Measured:
    loop, clock, waiting = asyncio.get_running_loop(), time.perf_counter, iter(requests)
    statuses: list[bytes] = []
    latencies: list[float] = []

    class Client(asyncio.Protocol):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            self.transport = cast(asyncio.Transport, transport)
            self.received, self.sent_at, self.done = b"", 0.0, loop.create_future()

        def go(self, now: float) -> None:
            if now < stop_at and (following := next(waiting, None)):
                self.received, self.sent_at = b"", now
                self.transport.write(following)
            else:
                self.transport.close()

        def data_received(self, data: bytes) -> None:
            self.received = data = self.received + data
            if (end := data.find(b"\r\n\r\n")) < 0:
                return
            at = data.find(b"content-length: ", 0, end)
            length = int(data[at + 16 : data.index(b"\r", at)]) if at > 0 else 0
            if len(data) >= end + 4 + length:
                statuses.append(data[9:12])
                latencies.append((now := clock()) - self.sent_at)
                self.go(now)

        def connection_lost(self, exc: Exception | None) -> None:
            self.done.set_result(None)

    clients = [
        (await loop.create_connection(Client, "127.0.0.1", port))[1] for _ in range(connections)
    ]
    stop_at = (began := clock()) + seconds
    for client in clients:
        client.go(clock())
    await asyncio.wait_for(
        asyncio.gather(*(each.done for each in clients)), seconds + GIVE_UP_SECONDS
    )
    elapsed = clock() - began
    p50, p99 = (np.percentile(latencies, [50, 99]) * 1000).tolist()
    return Measured(Counter(map(int, statuses)), len(statuses) / elapsed, p50, p99)
