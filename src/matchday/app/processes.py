"""The life of a long-running process: its log, its signals, and its tie to its parent."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvloop

from matchday.app.duties import working
from matchday.app.matchday import open_matchday
from matchday.app.rounds import doing_rounds
from matchday.infra.logs import start_logging
from matchday.infra.settings import Settings

RESTART_SECONDS = 1

log = logging.getLogger(__name__)


def start_process(settings: Settings) -> None:
    """Set up logging. A child also stops when its parent does, even after a `kill -9`."""
    start_logging(settings)
    if parent := multiprocessing.parent_process():

        def follow() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=follow, daemon=True).start()


def run_worker(settings: Settings) -> None:
    """Run jobs until SIGINT or SIGTERM, and then finish those in progress."""

    async def work() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with (
            open_matchday(settings) as matchday,
            doing_rounds(matchday, "worker"),
            working(matchday),
        ):
            await stop.wait()

    start_process(settings)
    uvloop.run(work())


@contextmanager
def worker_beside(settings: Settings) -> Iterator[None]:
    """Keep a worker running in a process of its own, so that a settlement cannot slow joins."""
    stopping, starting = threading.Event(), threading.Lock()
    started: list[multiprocessing.process.BaseProcess] = []

    def keep() -> None:
        while True:
            with starting:
                if stopping.is_set():
                    return
                worker = multiprocessing.get_context("spawn").Process(
                    target=run_worker, args=[settings]
                )
                worker.start()
                started[:] = [worker]
            worker.join()
            if not stopping.wait(RESTART_SECONDS):
                log.warning("The worker stopped with code %s, and is restarted.", worker.exitcode)

    keeper = threading.Thread(target=keep)
    keeper.start()
    try:
        yield
    finally:
        with starting:
            stopping.set()
        for worker in started:
            worker.terminate()
        keeper.join()
