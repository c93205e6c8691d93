"""Everything that the clients do in one round."""

import asyncio
from collections.abc import Coroutine, Sequence
from itertools import cycle
from random import Random
from typing import Any, Literal

from faults.clients import money
from faults.clients.caller import Caller, Person, Refused
from faults.clients.match import MatchDay
from faults.clients.season import Season

Strand = Literal["matches", "seasons", "payments"]

MONEY_GAP_SECONDS = 0.3
LATE_REPLAYS = 0.25  # The share of keyed requests.


class Crowd:
    def __init__(self, caller: Caller, users: Sequence[Person], chance: Random) -> None:
        self.obstacles: list[str] = []
        self._caller = caller
        self._users = users
        self._chance = chance

    async def arrive(self) -> None:
        await asyncio.gather(
            *(money.fund(self._caller, user, Random(self._chance.random())) for user in self._users)
        )

    async def play(self, strands: Sequence[Strand], enough: asyncio.Event, gameweeks: int) -> None:
        """Start new matches, seasons and payments until told to stop, and see them all through."""
        caller, users = self._caller, self._users

        async def matches(chance: Random) -> None:
            by_clock = cycle([False, True])
            while not enough.is_set():
                day = MatchDay(caller, users, Random(chance.random()))
                await day.play_until_closed(by_clock=next(by_clock))
                start(day.play_until_settled())

        async def seasons(chance: Random) -> None:
            while not enough.is_set():
                await Season(caller, users, Random(chance.random()), gameweeks).play()

        async def payments(chance: Random) -> None:
            while not enough.is_set():
                act = chance.choice([money.fund, money.withdraw])
                await act(caller, chance.choice(users), Random(chance.random()))
                await asyncio.sleep(chance.uniform(0, 2 * MONEY_GAP_SECONDS))

        def start(story: Coroutine[Any, Any, None]) -> None:
            stories.create_task(self._noting_refusal(story))

        by_name = {"matches": matches, "seasons": seasons, "payments": payments}
        async with asyncio.TaskGroup() as stories:
            for strand in strands:
                start(by_name[strand](Random(self._chance.random())))

    async def replay(self) -> None:
        """Send old requests again, long after their deadlines and the faults that they met."""
        keyed = [call for call in self._caller.history if call.key]
        for call in self._chance.sample(keyed, int(LATE_REPLAYS * len(keyed))):
            await self._caller.send(call)

    async def _noting_refusal(self, story: Coroutine[Any, Any, None]) -> None:
        try:
            await story
        except* Refused as refusals:
            self.obstacles += map(str, refusals.exceptions)
