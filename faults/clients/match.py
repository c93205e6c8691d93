"""One match from publishing to payout, with users who keep trying past its deadline."""

import asyncio
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from random import Random
from typing import Any

from faults.clients.caller import CASH, Caller, Person, Refused

# Few players and small numbers, so that most contests have ties.
RULES = """
name = "tiny"
sport = "tiny"
team = { size = 3, credits = 100, max_per_side = 3, roles = { P = [3, 3] }, captain = 2, \
vice_captain = 1.5 }
[scoring]
roles = ["P"]
stats = ["goals", "fouls"]
rules = [
    { name = "goals", stat = "goals", points = 4 },
    { name = "fouls", stat = "fouls", points = -3 },
]
"""
PLAYERS = [f"p{number}" for number in range(6)]
TEAMS = 3
OPEN_SECONDS = 6  # For a match that closes by the clock.
REQUESTS_BEFORE_CLOSE = 110  # For one that staff close, however slow the machine is.
LATE_SECONDS = 0.8  # How long users go on after the close.
THINK_SECONDS = 0.7
AUDIENCE = 12
POLL_SECONDS = 0.3
MAX_RETRIES = 2

MATCH = "/matches/{match}"
CONTEST = MATCH + "/contests/{template}/{contest}"


def _offer(name: str, fee: int, spots: int, prizes: list[int], **options: Any) -> dict[str, Any]:
    tiers = [{"from_rank": n, "to_rank": n, "prize": prize} for n, prize in enumerate(prizes, 1)]
    terms = {"fee": fee, "spots": spots, "pool": sum(prizes), "prizes": tiers}
    terms |= {key: options.pop(key) for key in ("kind", "currency") if key in options}
    return {"name": name, "terms": terms, **options}


OFFERS = [
    _offer("Duel", 50, 2, [91], max_contests=50, bonus_cap=20),
    _offer("Three", 70, 3, [130, 59], max_contests=2, currency=CASH, may_leave=True),
    _offer("Big", 40, 30, [500, 301, 101, 50, 50], kind="guaranteed", max_per_user=2),
    _offer("Elastic", 33, 20, [301, 200, 99], kind="flexible", currency=CASH, max_per_user=3),
    _offer("Free", 0, 5, [100, 33], kind="guaranteed", may_leave=True, max_contests=2),
    _offer("Never full", 25, 500, [10_000], bonus_cap=25),
]


class MatchDay:
    def __init__(self, caller: Caller, users: Sequence[Person], chance: Random) -> None:
        self._caller = caller
        self._users = chance.sample(users, AUDIENCE)
        self._chance = chance
        self._contests: set[tuple[int, int]] = set()
        self._revision = self._requests = 0
        self._crowded, self._over = asyncio.Event(), asyncio.Event()

    async def play_until_closed(self, *, by_clock: bool) -> None:
        chance = self._chance
        deadline = time.time() + (OPEN_SECONDS if by_clock else 86_400)
        await self._publish(deadline)
        async with asyncio.TaskGroup() as crowd:
            for user in self._users:
                crowd.create_task(self._take_part(user, Random(chance.random())))
            await (asyncio.sleep(deadline - time.time() - 1) if by_clock else self._crowded.wait())
            if chance.random() < 0.3:
                await self._cancel_a_contest()
            if by_clock:
                await asyncio.sleep(deadline - time.time())
            else:
                await self._caller.require("close", f"POST /admin{MATCH}/close", match=self._id)
            await asyncio.sleep(LATE_SECONDS)
            self._over.set()

    async def play_until_settled(self) -> None:
        caller, chance = self._caller, self._chance
        for _ in range(2):
            await self._score()
            await self._read_standings(2)
        if chance.random() < 0.2:
            await self._cancel_a_contest()
        if chance.random() < 0.1:
            await caller.require("abandon", f"POST /admin{MATCH}/abandon", match=self._id)
        else:
            await self._sign_off(await self._score(is_over=True))
            if chance.random() < 0.5:  # A correction, in a race with the plan's approval.
                await asyncio.sleep(chance.uniform(0, 0.5))
                await self._sign_off(await self._score())
        await self._await_bundle()
        await caller.require("seal", f"GET {MATCH}", match=self._id)
        await self._read_standings(3)

    async def _publish(self, deadline: float) -> None:
        players = [
            {"id": player, "name": player, "side": "AB"[number % 2], "role": "P", "credits": 10}
            for number, player in enumerate(PLAYERS)
        ]
        new = {
            "key": f"match-{self._chance.getrandbits(64)}",
            "title": "A v B",
            "rules": RULES,
            "deadline": datetime.fromtimestamp(deadline, UTC).isoformat(),
            "players": players,
        }
        self._id = (await self._caller.require("publish", "POST /admin/matches", new))["id"]
        route, staff = f"POST /admin{MATCH}/templates", self._caller.staff
        # After a long outage the deadline has passed, and these are rightly refused.
        offered = await asyncio.gather(
            *(self._caller.call(staff, "offer", route, each, match=self._id) for each in OFFERS)
        )
        self._templates = [call.body["id"] for call in offered if call.succeeded]

    async def _take_part(self, user: Person, chance: Random) -> None:
        call, match = self._caller.call, self._id
        teams, entries = 0, []

        async def join() -> None:
            wishes = [
                {"template_id": template, "team": chance.randint(1, teams)}
                for template in chance.choices(self._templates, k=chance.choice([1, 1, 2]))
            ]
            route = f"POST {MATCH}/entries"
            made = await call(user, "join", route, {"entries": wishes}, keyed=True, match=match)
            for entry in made.body["entries"] if made.succeeded else ():
                entries.append(entry["id"])
                self._contests.add((entry["template_id"], entry["contest"]))

        while self._templates and not self._over.is_set():
            self._requests += 1
            if self._requests == REQUESTS_BEFORE_CLOSE:
                self._crowded.set()
            await asyncio.sleep(chance.uniform(0, THINK_SECONDS))
            luck = chance.random()
            if not teams or luck < 0.25:
                team, picks = chance.randint(1, min(teams + 1, TEAMS)), chance.sample(PLAYERS, 3)
                request = {"players": picks, "captain": picks[0], "vice_captain": picks[1]}
                route = f"PUT {MATCH}/teams/{{team}}"
                await call(user, "edit", route, request, keyed=True, match=match, team=team)
                teams = max(teams, team)
            elif luck < 0.8 or not entries:
                await asyncio.gather(*(join() for _ in range(chance.choice([1, 1, 2]))))
            elif luck < 0.87:
                route, entry = f"DELETE {MATCH}/entries/{{entry}}", chance.choice(entries)
                await call(user, "leave", route, keyed=True, match=match, entry=entry)
            elif luck < 0.94:
                route, entry = f"PUT {MATCH}/entries/{{entry}}/team", chance.choice(entries)
                switch = {"team": chance.randint(1, teams)}
                await call(user, "switch", route, switch, keyed=True, match=match, entry=entry)
            else:
                template, contest = chance.choice(sorted(self._contests))
                route = f"GET {CONTEST}/teams.csv"
                await call(user, "peek", route, match=match, template=template, contest=contest)

    async def _on_contests(self, count: int, action: str, route: str) -> None:
        contests = self._chance.sample(sorted(self._contests), min(count, len(self._contests)))
        for template, contest in contests:
            await self._caller.call(
                self._caller.staff,
                action,
                route,
                match=self._id,
                template=template,
                contest=contest,
            )

    async def _cancel_a_contest(self) -> None:
        await self._on_contests(1, "cancel", f"POST /admin{CONTEST}/cancel")

    async def _read_standings(self, count: int) -> None:
        await self._on_contests(count, "leaderboard", f"GET {CONTEST}/leaderboard")

    async def _score(self, *, is_over: bool = False) -> int | None:
        """Replace every player's stats, and give the new version unless that was refused."""
        self._revision += 1
        events: dict[str, object] = {"result": {"type": "result"}} if is_over else {}
        for player in PLAYERS:
            stats = {"goals": self._chance.randint(0, 2), "fouls": self._chance.randint(0, 1)}
            events[f"stats/0/{player}"] = {"type": "stats", "player": player, "stats": stats}
        feed = [
            {"position": position, "revision": self._revision, "event": event}
            for position, event in events.items()
        ]
        route, caller = f"POST /admin{MATCH}/events", self._caller
        scored = await caller.call(caller.staff, "score", route, {"events": feed}, match=self._id)
        return scored.body["number"] if scored.succeeded else None

    async def _sign_off(self, version: int | None) -> None:
        if version is not None:
            route = f"POST /admin{MATCH}/sign-off"
            await self._caller.require("sign off", route, {"version": version}, match=self._id)

    async def _await_bundle(self) -> None:
        """Staff also do what an alert would ask of them, which is to retry a failed run."""
        caller, match = self._caller, self._id
        while True:
            seen = await caller.call(
                caller.staff, "watch", f"GET /admin{MATCH}/settlement", match=match
            )
            if seen.succeeded and seen.body["bundle"]:
                return
            if not seen.succeeded or seen.body["state"] == "failed":
                await caller.call(caller.staff, "retry", f"POST /admin{MATCH}/retry", match=match)
            if len(caller.history.accepted("retry", match=match)) > MAX_RETRIES:
                raise Refused(f"Match {match} keeps failing to settle: {seen.attempts[-1].body}")
            await asyncio.sleep(POLL_SECONDS)
