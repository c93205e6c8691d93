"""Real worker processes are raced, killed and paused, and the outcome is that of a clean run."""

import signal
import subprocess
import sys

import psutil
import pytest

from benchmarks.rig import ROOT
from matchday.app.duties import working
from tests.season.scene import Scene
from tests.world import environment, until

MANAGERS = 40


@pytest.fixture
def overrides():
    return {"job_takeover_seconds": 1}


@pytest.fixture
def spawn(settings):
    started = []

    def start(*arguments, **changes):
        command = [sys.executable, "-m", "tests.season.worker", *arguments]
        variables = environment(settings.model_copy(update=changes))
        started.append(subprocess.Popen(command, env=variables, cwd=ROOT))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


async def played(world):
    """A season of one gameweek, so that one run pays both kinds of prize."""
    scene = await Scene(world, gameweeks=1).open(MANAGERS)
    await scene.finish(1)
    return scene


async def correct(scene):
    """Give five goals to the captain of the manager who came last."""
    _, last, _ = (await scene.table())[-1]
    scene.score_goals(1, (await scene.squad(scene.users[last - 1])).captain, 5)
    await scene.feed(1)


async def outcome(scene):
    await scene.settled(1)
    rewards = [(r.gameweek, r.manager, r.rank, r.amount, r.paid) for r in await scene.rewards()]
    assert rewards
    return await scene.table(), await scene.table(gameweek=1), rewards, await scene.winnings()


@pytest.fixture
async def clean(scene, world):
    """The outcome of an undisturbed run, before a correction and after it."""
    async with working(world.matchday):
        twin = await played(world)
        before = await outcome(twin)
        await correct(twin)
        after = await outcome(twin)
    assert before != after
    return before, after


async def test_two_workers_race_while_the_cron_keeps_firing(world, clean, spawn):
    for _ in range(2):
        spawn(season_cron="* * * * * *")

    async def both_listen():
        query = """
            SELECT count(*) >= 2 FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = ''
        """
        return await world.resources.season.fetchval(query)

    await until(both_listen)
    scene = await played(world)

    async def fire():
        await scene.play.tick()
        return (await scene.play.gameweeks.progress(scene.id, 1)).state == "done"

    await until(fire)
    assert await outcome(scene) == clean[0]
    await correct(scene)
    assert await outcome(scene) == clean[1]
    assert (await scene.settled(1)).version == 2
    assert await world.breaches() == []


async def test_a_worker_is_killed_in_each_stage(world, clean, spawn):
    scene = await played(world)
    for stage in scene.play.gameweeks.pipeline.stages:
        doomed = spawn("SIGKILL", stage.name)
        assert await until(doomed.poll) == -signal.SIGKILL
        assert (await scene.play.gameweeks.progress(scene.id, 1)).stage == stage.name
    spawn()
    assert await outcome(scene) == clean[0]
    assert await world.breaches() == []


@pytest.mark.parametrize("stage", ["publish", "before paying"])
async def test_a_paused_worker_wakes_after_its_takeover_and_a_correction(
    world, clean, spawn, stage
):
    scene = await played(world)
    sleeper = spawn("SIGSTOP", stage)
    await until(lambda: psutil.Process(sleeper.pid).status() == psutil.STATUS_STOPPED)
    spawn()
    assert await outcome(scene) == clean[0]
    await correct(scene)
    assert await outcome(scene) == clean[1]

    sleeper.send_signal(signal.SIGCONT)
    sleeper.terminate()  # It finishes what it was doing first.
    await until(lambda: sleeper.poll() is not None)
    assert await outcome(scene) == clean[1]
    assert await world.breaches() == []
