"""The faults. Each is counted only if it struck: a cut that met no COMMIT is none."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from random import Random

from faults.history import History
from faults.rig.installation import Installation
from faults.rig.nodes import Node
from faults.rig.servers import until
from faults.rig.wires import COMMIT, SYNC

WEIGHTS = {
    "kill_api": 8,
    "pause_api": 8,
    "kill_worker": 8,
    "pause_worker": 8,
    "crash_postgres": 4,
    "flush_valkey": 5,
    "rewind_valkey": 5,
    "fail_over_valkey": 5,
    "lose_commit": 9,
    "lose_commit_reply": 9,
    "delay_commit": 9,
    "lose_statement_reply": 7,
    "skew_clock": 7,
    "fail_store_write": 7,
    "fire_crons_twice": 6,
}
GAP_SECONDS = 0.5  # On average. Most faults last longer, so they overlap.
LONGEST_GAP_SECONDS = 1.5
LONGEST_PAUSE_SECONDS = 4  # Longer than a client, a lock's holder or a job is waited for.
AIM_SECONDS = 8  # How long a fault waits for the COMMIT or the write that it is meant for.
SKEWS_SECONDS = (-86_400, -3_600, -20, 20, 3_600, 86_400)
WRITE_FAILED = "File too large"


class Injector:
    def __init__(self, installation: Installation, history: History, chance: Random) -> None:
        self.struck: Counter[str] = Counter()
        self._rig = installation
        self._history = history
        self._chance = chance
        self._busy: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self, count: int, kinds: Sequence[str], requests_per_fault: int) -> None:
        """Return once at least this many have struck, and all have been mended."""
        async with asyncio.TaskGroup() as faults:
            # Every kind comes once at the start, so that a short run has them all.
            coming = self._chance.sample(kinds, len(kinds))
            while self.struck.total() < count:
                coming = coming or self._chance.choices(kinds, [WEIGHTS[kind] for kind in kinds])
                faults.create_task(self._inject(coming.pop(), Random(self._chance.random())))
                await self._let_clients_work(requests_per_fault)

    async def _let_clients_work(self, requests: int) -> None:
        enough = len(self._history) + requests
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_GAP_SECONDS):
                await asyncio.sleep(self._chance.uniform(0, 2 * GAP_SECONDS))
                await until(lambda: len(self._history) >= enough)

    async def _inject(self, kind: str, chance: Random) -> None:
        fault: Callable[[Random], Awaitable[None]] = getattr(self, kind)
        with suppress(TimeoutError):
            await fault(chance)
            self.struck[kind] += 1

    async def kill_api(self, chance: Random) -> None:
        await self._kill(chance.choice(self._rig.apis))

    async def pause_api(self, chance: Random) -> None:
        await self._pause(chance.choice(self._rig.apis), chance)

    async def kill_worker(self, chance: Random) -> None:
        await self._kill(chance.choice(self._rig.workers))

    async def pause_worker(self, chance: Random) -> None:
        await self._pause(chance.choice(self._rig.workers), chance)

    async def crash_postgres(self, chance: Random) -> None:
        async with self._busy[server := chance.choice(self._rig.servers.postgres)]:
            await server.crash(chance.uniform(0, 0.5))

    async def flush_valkey(self, _: Random) -> None:
        async with self._busy[self._rig.servers.valkey]:
            await self._rig.servers.valkey.flush()

    async def rewind_valkey(self, chance: Random) -> None:
        async with self._busy[self._rig.servers.valkey]:
            await self._rig.servers.valkey.rewind(chance.uniform(0.5, 1.5))

    async def fail_over_valkey(self, chance: Random) -> None:
        async with self._busy[self._rig.servers.valkey]:
            await self._rig.servers.valkey.fail_over(chance.uniform(0.5, 2), chance.choice([0, 1]))

    async def lose_commit(self, chance: Random) -> None:
        await self._cut(chance, COMMIT, None)

    async def lose_commit_reply(self, chance: Random) -> None:
        await self._cut(chance, COMMIT, 0)

    async def delay_commit(self, chance: Random) -> None:
        await self._cut(chance, COMMIT, chance.uniform(0.1, 1.2))

    async def lose_statement_reply(self, chance: Random) -> None:
        await self._cut(chance, SYNC, 0)

    async def skew_clock(self, chance: Random) -> None:
        node = chance.choice(self._rig.nodes)
        await self._order(node, "skew", chance.choice(SKEWS_SECONDS))
        await asyncio.sleep(chance.uniform(1, 5))
        await self._order(node, "skew", 0)

    async def fail_store_write(self, _: Random) -> None:
        workers = self._rig.workers
        async with self._busy[WRITE_FAILED]:
            read = {worker: len(worker.log) for worker in workers}
            try:
                await asyncio.gather(*(self._order(each, "fill_disk", 1) for each in workers))
                async with asyncio.timeout(AIM_SECONDS):
                    await until(
                        lambda: any(WRITE_FAILED in "".join(w.log[read[w] :]) for w in workers)
                    )
            finally:
                await asyncio.gather(*(self._order(each, "fill_disk", 0) for each in workers))

    async def fire_crons_twice(self, _: Random) -> None:
        """Every cron, on both workers at once, beside its own schedule."""
        await asyncio.gather(*(self._order(each, "fire_crons") for each in self._rig.workers))

    async def _kill(self, node: Node) -> None:
        async with self._busy[node]:
            await node.kill()

    async def _pause(self, node: Node, chance: Random) -> None:
        async with self._busy[node]:
            await node.pause(chance.uniform(0.2, LONGEST_PAUSE_SECONDS))

    async def _order(self, node: Node, *words: object) -> None:
        async with self._busy[node]:
            await node.order(*words)

    async def _cut(self, chance: Random, message: bytes, lands_after_seconds: float | None) -> None:
        async with asyncio.timeout(AIM_SECONDS):
            await chance.choice(self._rig.servers.postgres).wire.cut(message, lands_after_seconds)
