import asyncio
from functools import partial

import pytest
from pgqueuer import RetryRequested

from matchday.engine.errors import Unavailable
from matchday.infra import jobs, runs
from matchday.infra.runs import Pipeline, RunChunk, Stage
from tests.world import refused, until


async def nothing(*_):
    pass


async def two(*_):
    return 2


async def start(pipeline, version=1):
    async with pipeline.database.transaction() as connection:
        await pipeline.supersede(connection, 1, version)
        return await pipeline.start(connection, 1, version)


async def where(pipeline):
    run = await pipeline.latest(pipeline.database, 1)
    return run.stage, run.state


@pytest.fixture
def core(matchday):
    return matchday.resources.core


@pytest.mark.parametrize("guarded", [True, False])
async def test_the_last_two_chunks_finishing_together_start_the_next_stage(
    core, monkeypatch, guarded
):
    together = asyncio.Barrier(2)

    async def work(*_):
        return lambda _: together.wait()  # Both are now marked done, and neither has committed.

    pipeline = Pipeline("test", core, [Stage("first", work, two), Stage("second", nothing)])
    run = await start(pipeline)
    if not guarded:
        commit = core._commit

        async def unlocked(*_):
            return run

        async def commit_together(connection):
            await together.wait()
            await commit(connection)

        monkeypatch.setattr(runs, "_lock", unlocked)
        monkeypatch.setattr(core, "_commit", commit_together)
    await asyncio.gather(
        *(pipeline.run_chunk(RunChunk("test", run.id, "first", n)) for n in (0, 1))
    )
    assert await where(pipeline) == ("second" if guarded else "first", "running")


@pytest.mark.parametrize("overtaken_by", ["a takeover", "a newer run"])
async def test_a_worker_presumed_dead_cannot_record_its_work(core, overtaken_by):
    asleep, wake, workers = asyncio.Event(), asyncio.Event(), iter(["stale", "fresh"])
    await core.fetch("CREATE TABLE results (by text)")

    async def work(*_):
        if (name := next(workers)) == "stale":
            asleep.set()
            await wake.wait()
        return lambda connection: connection.execute("INSERT INTO results VALUES ($1)", name)

    pipeline = Pipeline("test", core, [Stage("only", work), Stage("after", nothing)])
    chunk = RunChunk("test", (await start(pipeline)).id, "only", 0)
    stale = asyncio.create_task(pipeline.run_chunk(chunk))
    await asleep.wait()
    if overtaken_by == "a newer run":
        chunk = RunChunk("test", (await start(pipeline, version=2)).id, "only", 0)
    await pipeline.run_chunk(chunk)
    wake.set()
    await stale
    assert [row[0] for row in await core.fetch("SELECT by FROM results")] == ["fresh"]


async def test_takeovers_and_timeouts_are_counted_but_an_outage_is_not(core):
    behaviour = {"now": "down"}

    async def work(*_):
        if behaviour["now"] == "down":
            raise Unavailable("down", "A shard is down.")
        if behaviour["now"] == "hang":
            await asyncio.Event().wait()

    pipeline = Pipeline("test", core, [Stage("only", work)], timeout_seconds=0.5, max_failures=2)
    run = await start(pipeline)
    attempt = partial(pipeline.run_chunk, RunChunk("test", run.id, "only", 0))
    for _ in range(5):
        with refused("down"):
            await attempt()
    behaviour["now"] = "hang"
    with pytest.raises(RetryRequested):
        await attempt()
    killed = asyncio.create_task(attempt())
    await until(lambda: core.fetchval("SELECT failures = 2 FROM run_chunks"))
    killed.cancel()
    assert await where(pipeline) == ("only", "running")
    await attempt()
    assert await where(pipeline) == ("only", "failed")
    assert await core.fetchval("SELECT topic FROM outbox") == "run.failed"

    behaviour["now"] = "well"
    async with core.transaction() as connection:
        await pipeline.retry(connection, run.id)
    await attempt()
    assert await where(pipeline) == ("only", "done")


async def test_a_run_whose_jobs_were_lost_is_driven_again_and_a_version_runs_once(core):
    pipeline = Pipeline("test", core, [Stage("only", nothing, two)])
    await start(pipeline)
    assert await start(pipeline) is None
    await core.fetch("DELETE FROM pgqueuer")
    await pipeline.redrive()
    await pipeline.redrive()
    assert await core.fetchval("SELECT count(*) FROM pgqueuer") == 2


class Ping(jobs.Job, frozen=True):
    timeout_seconds = 0.3
    version: int


async def test_a_job_commits_with_its_work_and_outlasts_failures_hangs_and_lost_connections(
    core, settings
):
    heard, stop = [], asyncio.Event()

    async def handle(ping):
        heard.append(ping.version)
        if len(heard) == 1:
            raise OSError("The disk is full.")
        if len(heard) == 2:
            await asyncio.Event().wait()

    async def send(version):
        async with core.transaction() as connection:
            await jobs.enqueue(connection, Ping(version))
            if version == 0:
                raise LookupError

    with pytest.raises(LookupError):
        await send(0)
    await send(1)
    await send(1)
    worker = asyncio.create_task(jobs.work(jobs.Duties(core, {Ping: handle}), settings, stop))
    await until(lambda: core.fetchval("SELECT count(*) = 0 FROM pgqueuer"))
    assert heard == [1, 1, 1]
    await core.fetch(
        """
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name <> 'matchday'
        """
    )
    await send(2)
    await until(lambda: 2 in heard)
    stop.set()
    await worker
