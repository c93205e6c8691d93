"""One round: play under faults, let everything finish, and check what is left."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass
from random import Random
from typing import get_args

import httpx

from faults.checker.stored import Stored, read_stored
from faults.clients.caller import Caller
from faults.clients.crowd import Crowd, Strand
from faults.guards import GUARDS
from faults.history import History
from faults.injection import WEIGHTS, Injector
from faults.rig.installation import Servers, installed

# A busy machine would otherwise be down all the time, and faults would meet no work in flight.
REQUESTS_PER_FAULT = 12


@dataclass(frozen=True)
class Plan:
    seed: int
    faults: int
    gameweeks: int = 3  # In each season.
    without: str | None = None  # One of `GUARDS`.
    patience_seconds: float = 120  # For everything to finish once the faults have stopped.


@dataclass(frozen=True)
class Played:
    history: History
    stored: Stored
    struck: Counter[str]
    obstacles: list[str]  # Whatever else went wrong, seen by the clients or Matchday's own audit.
    log: list[str]
    recovery_seconds: float


async def play(servers: Servers, plan: Plan) -> Played:
    chance = Random(plan.seed)
    guard = GUARDS[plan.without] if plan.without else None
    kinds, strands = (guard.faults, [guard.strand]) if guard else (list(WEIGHTS), get_args(Strand))
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=8)
    async with (
        installed(servers, plan.without) as rig,
        httpx.AsyncClient(limits=limits, trust_env=False) as http,
    ):
        ports = [api.port for api in rig.apis if api.port]
        caller = Caller(http, ports, servers.staff, Random(chance.random()))
        crowd = Crowd(caller, servers.users, Random(chance.random()))
        injector, enough = Injector(rig, caller.history, Random(chance.random())), asyncio.Event()
        calm_at = time.monotonic()
        try:
            async with (
                asyncio.timeout(_longest_seconds(plan)) as clock,
                asyncio.TaskGroup() as tasks,
            ):
                await crowd.arrive()
                playing = tasks.create_task(crowd.play(strands, enough, plan.gameweeks))
                await injector.run(plan.faults, kinds, 0 if guard else REQUESTS_PER_FAULT)
                enough.set()
                calm_at = time.monotonic()
                clock.reschedule(asyncio.get_running_loop().time() + plan.patience_seconds)
                await playing
                await crowd.replay()
        except TimeoutError:
            crowd.obstacles.append("The round did not finish in time.")
        recovery_seconds = time.monotonic() - calm_at
    # The processes have been stopped, so the databases are read as of one moment.
    stored = await read_stored(rig.places)
    obstacles = crowd.obstacles + await rig.audit()
    log = [f"{node.name}: {line}" for node in rig.nodes for line in node.log]
    return Played(caller.history, stored, injector.struck, obstacles, log, recovery_seconds)


def _longest_seconds(plan: Plan) -> float:
    """In case faults stop striking, as when nothing commits any more."""
    return 120 + 5 * plan.faults
