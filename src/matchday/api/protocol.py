"""What joins and endless responses need from a connection, and ASGI has no words for."""

import asyncio
import socket
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

BEGIN_STREAM = "begin_stream"  # In a request's state: a function to call before streaming.
BUFFER_BYTES = 8_192  # In the kernel, and as much again in the process: about fifty events each.


class _Corked:
    """Sends a 201's head together with its body. Alone it would cost a system call and a packet."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 201 "):
            self._head = data
        else:
            head, self._head = self._head, b""
            self._transport.write(head + data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Protocol(HttpToolsProtocol):
    """A stream is cut when its client falls behind, and when the server begins to stop.

    Left alone, it would hold its buffers for as long as the client liked, and hold up a shutdown
    for the whole of the time allowed for draining. Clients reconnect, and miss nothing.
    """

    _is_stream = False
    _is_stopping = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Corked(transport))
        self.app_state = {**self.app_state, BEGIN_STREAM: self._begin_stream}

    def connection_lost(self, exc: Exception | None) -> None:
        self.app_state = {}  # Or the connection would wait for the collector of cycles.
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        if self._is_stream:
            self.transport.abort()

    def shutdown(self) -> None:
        super().shutdown()
        self._is_stopping = True
        if self._is_stream:
            self.transport.abort()

    def _begin_stream(self) -> None:
        self._is_stream = True
        if self._is_stopping or self.transport.is_closing():
            self.transport.abort()
            return
        self.transport.set_write_buffer_limits(BUFFER_BYTES)
        connection = self.transport.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES)
