"""What entries would win if the match ended now, by the arithmetic that settlement uses."""

import asyncio
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from matchday.contests.templates import ContestId, cancelled_contests
from matchday.engine.ranks import tie_share
from matchday.engine.terms import Terms
from matchday.fields.sealed import Sealed
from matchday.infra.cache import Cache
from matchday.infra.database import Reader
from matchday.live.pointers import CACHED_MATCHES, Latest

CACHED_STEPS = 200_000


@dataclass(frozen=True)
class Ladder:
    """A contest's prizes as steps of equal ones, so that millions of paid places take no room."""

    starts: list[int]  # The places above each step. The last step is the unpaid places.
    prizes: list[int]
    paid_above: list[int]

    @classmethod
    def of(cls, terms: Terms, entries: int) -> "Ladder":
        by_place = terms.prizes_for(entries)
        falls = np.flatnonzero(by_place[1:] != by_place[:-1]) + 1
        starts = sorted({0, *falls.tolist(), len(by_place)})
        prizes = by_place[starts[:-1]]
        paid = (prizes * np.diff(starts)).tolist()
        return cls(starts, [*prizes.tolist(), 0], [0, *accumulate(paid)])

    def share(self, rank: int, tied: int, earlier: int) -> int:
        return tie_share(self._paid_to(rank - 1 + tied) - self._paid_to(rank - 1), tied, earlier)

    def _paid_to(self, places: int) -> int:
        step = bisect_right(self.starts, places) - 1
        return self.paid_above[step] + (places - self.starts[step]) * self.prizes[step]


class Winnings:
    def __init__(self, core: Reader, fields: Cache[int, Sealed]) -> None:
        self._core = core
        self._fields = fields
        self._ladders = Cache(self._build, CACHED_STEPS, weigh=lambda each: len(each.starts))
        self._cancelled = Cache(self._load_cancelled, CACHED_MATCHES)

    async def ladder(self, match_id: int, template_id: int, entries: int) -> Ladder:
        return await self._ladders.get((match_id, template_id, entries))

    async def is_called_off(self, match_id: int, latest: Latest, contest: ContestId) -> bool:
        """Unlike a contest that did not fill, this can become true after the seal."""
        return latest.is_abandoned or contest in await self._cancelled.get(
            (match_id, latest.revision)
        )

    async def _build(self, key: tuple[int, int, int]) -> Ladder:
        match_id, template_id, entries = key
        terms = (await self._fields.get(match_id)).field.header.terms[template_id]
        return await asyncio.to_thread(Ladder.of, terms, entries)

    async def _load_cancelled(self, key: tuple[int, int]) -> set[ContestId]:
        return set(await cancelled_contests(self._core, key[0]))
