"""Snapshots: the histograms of a match's large contests at one points version.

A worker makes each one, shares it through Valkey, and then moves the pointer. Any process can make
it again from the field and the points, and does so when Valkey has lost it or no worker keeps up.
"""

from datetime import timedelta

from pgqueuer import RetryRequested

from matchday.engine.groups import LARGE_ENTRIES
from matchday.feed import versions
from matchday.feed.ingestion import PointsChanged
from matchday.fields.sealed import seal_of
from matchday.infra.database import Reader
from matchday.live.pointers import Pointers
from matchday.live.rankings import Rankings
from matchday.live.turns import Turns

STEP_ASIDE = timedelta(milliseconds=100)


class Snapshots:
    def __init__(self, core: Reader, pointers: Pointers, rankings: Rankings) -> None:
        self._core = core
        self._pointers = pointers
        self._rankings = rankings
        # Ranks get one of a worker's job slots, for half of the time. The slower the machine
        # becomes, the longer they rest and the more versions they skip.
        self._turns = Turns(slots=1, waiting=0, rest=1)

    async def on_points(self, changed: PointsChanged) -> None:
        """Versions that pile up are skipped: the newest has a job of its own."""
        if changed.version != await versions.latest_number(self._core, changed.match_id):
            return
        seal = await seal_of(self._core, changed.match_id)
        if seal is None or seal.entries < LARGE_ENTRIES:
            return
        if self._turns.is_busy:
            raise RetryRequested(STEP_ASIDE, "Other ranks are being made.")
        async with self._turns.take():
            await self.publish(changed.match_id)

    async def publish(self, match_id: int) -> None:
        seal = await seal_of(self._core, match_id)
        if seal is None:
            return  # The seal publishes whatever version is the newest by then.
        number = await versions.latest_number(self._core, match_id)
        if seal.entries >= LARGE_ENTRIES:
            await self._rankings.snapshots.get((match_id, number))
        await self._pointers.advance(match_id, number)
