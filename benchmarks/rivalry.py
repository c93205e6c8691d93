"""The same requests against `matchday serve` and against the usual design."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from benchmarks import load, rig
from benchmarks.result import require
from matchday.cli.commands.serve import PROCESSES
from matchday.infra.settings import Settings

STARTING_SECONDS = 1  # One process answers before the other is up.
WARM_UP_SECONDS = 0.5


@contextmanager
def ours(settings: Settings) -> Iterator[int]:
    with rig.serving(settings, PROCESSES) as port:
        time.sleep(STARTING_SECONDS)
        yield port


def usual(
    settings: Settings,
    requests: Iterable[bytes],
    status: int,
    seconds: float,
    quick: bool,
    details: dict[str, float | str],
) -> load.Measured:
    """The baseline, with as many processes as suits it best."""
    runs, waiting = [], iter(requests)
    for workers in (2,) if quick else (1, 2):
        command = f"-m uvicorn benchmarks.usual:app --workers {workers} --log-level error"
        with rig.listening(settings, *command.split()) as port:
            time.sleep(STARTING_SECONDS)
            rush(port, waiting, status, WARM_UP_SECONDS)
            runs.append(rush(port, waiting, status, seconds))
        details[f"baseline, {workers} processes"] = describe(runs[-1])
    return max(runs, key=lambda each: each.per_second)


def rush(port: int, requests: Iterable[bytes], status: int, seconds: float) -> load.Measured:
    measured = load.send(port, requests, seconds)
    require(set(measured.statuses) == {status}, f"requests were refused: {measured.statuses}")
    return measured


def describe(measured: load.Measured) -> str:
    return (
        f"{measured.per_second:,.0f}/s, p50 {measured.p50_ms:.0f} ms, p99 {measured.p99_ms:.0f} ms"
    )
