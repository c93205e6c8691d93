"""What one process knows of its own health."""

import asyncio
import time
from collections.abc import Awaitable

from matchday.infra import metrics
from matchday.infra.resources import Resources

PATIENCE_SECONDS = 4


class Vitals:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        # No server at all answers. That points at this machine's network, so others may do better.
        self.is_cut_off = False

    async def check(self, role: str) -> None:
        metrics.HEARTBEAT.labels(role).set(time.time())
        probes: dict[str, Awaitable[object]] = {
            each.name: each.fetchval("SELECT true") for each in self._resources.databases
        }
        probes["valkey"] = self._resources.valkey.client.ping()
        answers = await asyncio.gather(
            *(asyncio.wait_for(each, PATIENCE_SECONDS) for each in probes.values()),
            return_exceptions=True,
        )
        for name, answer in zip(probes, answers, strict=True):
            metrics.SERVER_UP.labels(name).set(answer is True)
        self.is_cut_off = True not in answers
