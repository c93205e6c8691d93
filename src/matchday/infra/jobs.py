"""Durable jobs and cron, on pgqueuer.

A job is a record, enqueued in the transaction of the work that asks for it. That also makes it
the way in which a feature tells the layers above it that something happened.

A job equal to one that is waiting or running is dropped, so a job that means "look again" must
carry the version of what changed. Any job may run twice, even at once.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar, cast

import asyncpg
import msgspec
from pgqueuer import PgQueuer, Queries, RetryRequested, models

from matchday.engine.errors import MatchdayError, Unavailable
from matchday.infra import logs, metrics
from matchday.infra.database import Connection, Database
from matchday.infra.settings import Settings

MAX_RETRY_SECONDS = 300
OUTAGE_DOUBLINGS = 2  # So that work resumes within seconds of a server's return.
RECONNECT_SECONDS = 1
POLL_SECONDS = 2  # Behind NOTIFY, and for noticing a dead worker's jobs.
CRON_TIMEOUT_SECONDS = 240

EVERY_SECOND = "* * * * * *"
EVERY_TEN_SECONDS = "* * * * * */10"
EVERY_MINUTE = "* * * * *"

log = logging.getLogger(__name__)


class Job(msgspec.Struct, frozen=True):
    """A subclass's name is stored in the queue, so renaming one needs a migration."""

    priority: ClassVar[int] = 0
    timeout_seconds: ClassVar[float | None] = 300


@dataclass
class Duties:
    """What a worker does for one database."""

    database: Database
    handlers: dict[type[Job], Callable[[Any], Awaitable[object]]] = field(default_factory=dict)
    # By name: a cron expression, whose optional sixth field is seconds, and what to call.
    crons: dict[str, tuple[str, Callable[[], Awaitable[object]]]] = field(default_factory=dict)


def queue(connection: Connection) -> Queries:
    return Queries.from_asyncpg_connection(cast("asyncpg.Connection[Any]", connection))


async def enqueue(connection: Connection, *jobs: Job, delay_seconds: float = 0) -> None:
    names = [type(job).__name__ for job in jobs]
    payloads = [msgspec.json.encode(job) for job in jobs]
    await queue(connection).enqueue(
        names,
        list(payloads),
        [job.priority for job in jobs],
        [timedelta(seconds=delay_seconds)] * len(jobs),
        [name + payload.decode() for name, payload in zip(names, payloads, strict=True)],
        on_conflict="skip",
    )


async def work(duties: Duties, settings: Settings, stop: asyncio.Event) -> None:
    """Run jobs and crons until `stop`, through any number of lost connections."""
    while not stop.is_set():
        try:
            await _work_connected(duties, settings, stop)
        except Exception as error:
            log.warning("Jobs on the %s database are paused: %r", duties.database.name, error)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), RECONNECT_SECONDS)


async def _work_connected(duties: Duties, settings: Settings, stop: asyncio.Event) -> None:
    async with duties.database.dedicated() as connection:
        await _run_queue(connection, duties, settings, stop)


async def _run_queue(
    connection: "asyncpg.Connection[Any]", duties: Duties, settings: Settings, stop: asyncio.Event
) -> None:
    queuer = PgQueuer.from_asyncpg_connection(connection)
    for kind, handler in duties.handlers.items():
        queuer.entrypoint(kind.__name__, on_failure="hold")(_entrypoint(kind, handler))
    for name, (expression, action) in duties.crons.items():
        queuer.schedule(name, expression)(_scheduled(name, action))
    connection.add_termination_listener(lambda _: queuer.shutdown.set())
    stopping = asyncio.ensure_future(stop.wait())
    stopping.add_done_callback(lambda _: queuer.shutdown.set())
    try:
        await queuer.run(
            dequeue_timeout=timedelta(seconds=POLL_SECONDS),
            batch_size=1,
            max_concurrent_tasks=settings.job_concurrency,
            heartbeat_timeout=timedelta(seconds=settings.job_takeover_seconds),
            shutdown_on_listener_failure=True,
        )
    finally:
        stopping.cancel()


def backoff(first_seconds: float, failures: int) -> timedelta:
    return timedelta(seconds=min(first_seconds * 2 ** min(failures, 16), MAX_RETRY_SECONDS))


def _entrypoint(
    kind: type[Job], handler: Callable[[Any], Awaitable[object]]
) -> Callable[[models.Job], Awaitable[None]]:
    async def run(queued: models.Job) -> None:
        # pgqueuer has no timeout, and forgets a job that raises. Ours are retried for good.
        try:
            with _observed(kind.__name__, job_id=queued.id):
                async with asyncio.timeout(kind.timeout_seconds):
                    await handler(msgspec.json.decode(queued.payload or b"", type=kind))
        except RetryRequested:
            raise
        except Exception as error:
            report(f"The job {kind.__name__} {queued.payload!r}", error)
            failures = queued.attempts
            if isinstance(error, Unavailable):
                failures = min(failures, OUTAGE_DOUBLINGS)
            raise RetryRequested(backoff(1, failures), repr(error)) from error

    return run


def _scheduled(
    name: str, action: Callable[[], Awaitable[object]]
) -> Callable[[models.Schedule], Awaitable[None]]:
    async def run(_: models.Schedule) -> None:
        try:
            with _observed(name):
                await asyncio.wait_for(action(), CRON_TIMEOUT_SECONDS)
        except Exception as error:
            report(f"The cron {name}", error)

    return run


@contextmanager
def _observed(name: str, **fields: object) -> Iterator[None]:
    """Count the work, and name it in whatever this task logs from now on."""
    logs.CONTEXT.set(lambda: {"job": name, **fields})
    began, result = time.perf_counter(), "failed"
    try:
        yield
        result = "done"
    except RetryRequested:
        result = "put_off"
        raise
    finally:
        metrics.JOBS.labels(name, result).inc()
        metrics.JOB_SECONDS.labels(name).inc(time.perf_counter() - began)


def report(what: str, error: Exception) -> None:
    """Log a failure of background work, with a traceback only if it was not an expected one."""
    if isinstance(error, MatchdayError):
        log.warning("%s failed: %s", what, error)
    else:
        log.error("%s failed", what, exc_info=error)
