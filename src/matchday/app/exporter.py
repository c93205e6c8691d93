"""The private port, with the metrics and the liveness of all the processes of one command.

It is served by a thread of the first process, so it answers while the others are overloaded.
prometheus-client decides on being imported whether to share its values, so this module must be in
use before anything that counts is imported.
"""

import os
import socket
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from socketserver import ThreadingMixIn
from tempfile import TemporaryDirectory
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import psutil

from matchday.engine.errors import Conflict
from matchday.infra.settings import Settings

STALLED_SECONDS = 60

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_burying = threading.Lock()


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object) -> None:
        """A scrape is not news."""


@contextmanager
def exporting(settings: Settings) -> Iterator[None]:
    host, port = settings.metrics_host, settings.metrics_port
    if port is None:
        yield
        return
    if "prometheus_client" in sys.modules:
        raise RuntimeError("Metrics were imported too early to be shared between processes.")

    class Server(ThreadingMixIn, WSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        daemon_threads = True

    with TemporaryDirectory(prefix="matchday-metrics-") as folder:
        try:
            server = make_server(host, port, partial(_answer, Path(folder)), Server, _Handler)
        except OSError as error:
            cause = f"Metrics cannot be served on {host}:{port}: {error.strerror}."
            raise Conflict("metrics_port", cause) from None
        os.environ[_FOLDER] = folder
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with server:
            try:
                yield
            finally:
                server.shutdown()


def _answer(folder: Path, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    from prometheus_client import CollectorRegistry, make_wsgi_app, multiprocess

    # A dead process's counts stay, so that no counter falls. Its gauges go.
    with _burying:
        for pid in {int(path.stem.rpartition("_")[2]) for path in folder.glob("gauge_live*.db")}:
            if not psutil.pid_exists(pid):
                multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    if request["PATH_INFO"] != "/healthz":
        answer: Iterable[bytes] = make_wsgi_app(registry)(request, start)
        return answer
    beats = [
        sample.value
        for family in registry.collect()
        for sample in family.samples
        if sample.name == "matchday_heartbeat_timestamp_seconds"
    ]
    is_alive = time.time() - min(beats, default=0) < STALLED_SECONDS
    start("200 OK" if is_alive else "503 Service Unavailable", [("content-type", "text/plain")])
    return [b"ok\n" if is_alive else b"starting or stalled\n"]
