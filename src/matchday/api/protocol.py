"""What an endless response needs from its connection, and ASGI has no words for."""

import socket
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

BEGIN_STREAM = "begin_stream"  # In a request's state: a function to call before streaming.
BUFFER_BYTES = 8_192  # In the kernel, and as much again in the process: about fifty events each.


class StreamProtocol(HttpToolsProtocol):
    """A stream is cut when its client falls behind, and when the server begins to stop.

    Left alone, it would hold its buffers for as long as the client liked, and hold up a shutdown
    for the whole of the time allowed for draining. Clients reconnect, and miss nothing.
    """

    _is_stream = False
    _is_stopping = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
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
