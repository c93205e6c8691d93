"""A careful client: it sends a request again, unchanged, until it has a definite answer."""

import asyncio
import time
from collections.abc import Sequence
from itertools import count
from random import Random
from typing import Any, NamedTuple

import httpx

from faults.history import NO_ANSWER, Attempt, Call, History

CASH = "INR"
# Users give up on a paused server, which later acts on the request. They wait longer each time, or
# their retries alone would swamp a slow machine. Staff wait for the answer.
USER_TIMEOUT_SECONDS = 2
STAFF_TIMEOUT_SECONDS = 60
RETRY_SECONDS = 0.4
LONGEST_RETRY_SECONDS = 2.5
MAX_SERVER_ERRORS = 2  # A 500 fails the round, and waiting seldom mends it.
DOUBLE_CLICKS = 0.15  # The share of keyed requests that are sent twice at once.


class Person(NamedTuple):
    id: int
    token: str


class Caller:
    def __init__(
        self, http: httpx.AsyncClient, ports: Sequence[int], staff: Person, chance: Random
    ) -> None:
        self.history = History()
        self.staff = staff
        self._http = http
        self._origins = [f"http://127.0.0.1:{port}/v1" for port in ports]
        self._chance = chance
        self._keys = count(1)
        self._tokens: dict[int, str] = {}

    async def call(
        self,
        person: Person,
        action: str,
        route: str,
        request: Any = None,
        *,
        keyed: bool = False,
        **about: int,
    ) -> Call:
        """`route` is like "GET /matches/{match}", and `about` fills it in."""
        method, path = route.format(**about).split()
        key = f"key-{next(self._keys)}" if keyed else None
        call = Call(action, person.id, method, path, request, key, about)
        self._tokens[person.id] = person.token
        self.history.append(call)
        copies = 2 if keyed and self._chance.random() < DOUBLE_CLICKS else 1
        await asyncio.gather(*(self.send(call) for _ in range(copies)))
        return call

    async def require(
        self, action: str, route: str, request: Any = None, *, keyed: bool = False, **about: int
    ) -> Any:
        """A step by staff, without which the story cannot go on."""
        call = await self.call(self.staff, action, route, request, keyed=keyed, **about)
        if not call.succeeded:
            raise Refused(f"{call} was refused: {call.attempts[-1].body}")
        return call.body

    async def send(self, call: Call) -> None:
        for number in count(1):
            if (await self._attempt(call, number)).is_definite:
                return
            if sum(attempt.status == 500 for attempt in call.attempts) >= MAX_SERVER_ERRORS:
                return
            longest = min(number * RETRY_SECONDS, LONGEST_RETRY_SECONDS)
            await asyncio.sleep(self._chance.uniform(0, longest))

    async def _attempt(self, call: Call, number: int) -> Attempt:
        headers = {"Authorization": f"Bearer {self._tokens[call.user_id]}"}
        headers |= {"Idempotency-Key": call.key} if call.key else {}
        is_staff = call.user_id == self.staff.id
        sent_at, status, body = time.time(), NO_ANSWER, None
        try:
            response = await self._http.request(
                call.method,
                self._chance.choice(self._origins) + call.path,
                json=call.request,
                headers=headers,
                timeout=STAFF_TIMEOUT_SECONDS if is_staff else USER_TIMEOUT_SECONDS * number,
                follow_redirects=True,
            )
            status = response.status_code
            is_json = "json" in response.headers.get("content-type", "") and response.content
            body = response.json() if is_json else response.text
        except httpx.TransportError:
            pass
        finally:
            attempt = Attempt(sent_at, time.time(), status, body)
            call.attempts.append(attempt)
        return attempt


class Refused(Exception):
    """Matchday refused what it had no reason to."""
