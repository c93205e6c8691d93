"""A short season: transfers that race each other and the deadline, then points and corrections."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

from faults.clients.caller import Caller, Person

CLUBS = 16
ROLES = 4  # A club has one player of each, so player `n` has the role `(n - 1) % 4 + 1`.
PLAYERS = range(1, CLUBS * ROLES + 1)
SLOTS = (1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 1, 2, 3, 4)  # The role in each: 4-4-2, then the bench.
PRICE = 50
MANAGERS = 10
TURNS_BEFORE_CLOSE = 25
LATE_TURNS = 10
THINK_SECONDS = 1
POLL_SECONDS = 0.3
UNUSED_STATS = (
    *("goals_scored", "clean_sheets", "goals_conceded", "own_goals", "penalties_saved"),
    *("penalties_missed", "yellow_cards", "red_cards", "saves", "bps", "defensive_contribution"),
)
PRIZES = {
    "gameweek": [(1, 1, 301), (2, 3, 100), (4, 5, 33)],
    "season": [(1, 1, 1_001), (2, 2, 400)],
}

SEASON = "/seasons/{season}"
GAMEWEEK = SEASON + "/gameweeks/{gameweek}"


class Season:
    def __init__(
        self, caller: Caller, users: Sequence[Person], chance: Random, gameweeks: int
    ) -> None:
        self._caller = caller
        self._users = chance.sample(users, MANAGERS)
        self._chance = chance
        self._gameweeks = range(1, gameweeks + 1)
        self._start = datetime.now(UTC) + timedelta(days=7)
        self._started = self._checked = 0
        self._turns = asyncio.Semaphore(0)  # Counts the managers' turns that have ended.

    async def play(self) -> None:
        caller, chance = self._caller, self._chance
        new = {"key": f"s{chance.getrandbits(64)}", "name": "League", "rules": "fpl-2025-26"}
        self._id = (await caller.require("create season", "POST /admin/seasons", new))["id"]
        for name, table in PRIZES.items():
            tiers = [{"from_rank": a, "to_rank": b, "prize": prize} for a, b, prize in table]
            route = f"PUT /admin{SEASON}/{name}-prizes"
            await caller.require(f"{name} prizes", route, {"tiers": tiers}, season=self._id)
        await self._import(None)
        for gameweek in self._gameweeks:
            await self._take_transfers(gameweek)
            self._started = gameweek
            await self._import(gameweek)
            await self._read_table()
            self._checked = gameweek
            await self._import(gameweek)
        # One correction while runs are under way, and one after all has been paid.
        for _ in range(2):
            await self._import(chance.choice(self._gameweeks))
            await self._await_rewards()
        for gameweek in self._gameweeks:
            route = f"GET {SEASON}/table?gameweek={{gameweek}}"
            await caller.require("final table", route, season=self._id, gameweek=gameweek)
        await caller.require("final table", f"GET {SEASON}/table", season=self._id)

    async def _take_transfers(self, gameweek: int) -> None:
        over = asyncio.Event()
        if gameweek == 1:
            await asyncio.gather(
                *(self._enter(u, Random(self._chance.random())) for u in self._users)
            )
        async with asyncio.TaskGroup() as crowd:
            for user in self._users:
                crowd.create_task(self._manage(user, gameweek, over, Random(self._chance.random())))
            await self._await_turns(TURNS_BEFORE_CLOSE)
            route = f"POST /admin{GAMEWEEK}/close"
            await self._caller.require("close gameweek", route, season=self._id, gameweek=gameweek)
            await self._await_turns(LATE_TURNS)
            over.set()

    async def _await_turns(self, count: int) -> None:
        """Work and not time moves the story on, so that a slow machine sees as much of it."""
        self._turns = asyncio.Semaphore(0)
        for _ in range(count):
            await self._turns.acquire()

    async def _enter(self, user: Person, chance: Random) -> None:
        clubs = chance.sample(range(CLUBS), len(SLOTS))
        players = [club * ROLES + role for club, role in zip(clubs, SLOTS, strict=True)]
        entry = {"gameweek": 1, "name": "A squad", "players": players}
        entry |= {"prices": [PRICE] * len(SLOTS), "captain": players[9], "vice_captain": players[5]}
        await self._caller.call(
            user, "enter", f"POST {SEASON}/squad", entry, keyed=True, season=self._id
        )

    async def _manage(
        self, user: Person, gameweek: int, over: asyncio.Event, chance: Random
    ) -> None:
        call, season = self._caller.call, self._id
        squad = (await call(user, "squad", f"GET {SEASON}/squad", season=season)).body

        async def transfer() -> Any:
            owned = [each["player"] for each in squad["players"]]
            out = chance.choice(
                [p for p in owned if p not in (squad["captain"], squad["vice_captain"])]
            )
            new = chance.choice([p for p in PLAYERS if p not in owned and (p - out) % ROLES == 0])
            move = {
                "player_out": out,
                "player_in": new,
                "selling_price": PRICE,
                "buying_price": PRICE,
            }
            request = {"gameweek": gameweek, "version": squad["version"], "moves": [move]}
            request["chip"] = "freehit" if chance.random() < 0.1 else None
            route = f"POST {SEASON}/squad/transfers"
            made = await call(user, "transfer", route, request, keyed=True, season=season)
            return made.body if made.succeeded else None

        while not over.is_set():
            await asyncio.sleep(chance.uniform(0, THINK_SECONDS))
            if chance.random() < 0.15:
                route = f"GET {SEASON}/managers/1/gameweeks/{{gameweek}}"
                await call(user, "peek at squad", route, season=season, gameweek=gameweek)
            else:  # Two at once, from two devices, quote the same version.
                made = await asyncio.gather(*(transfer() for _ in range(chance.choice([1, 1, 2]))))
                squad = next(filter(None, made), squad)
            self._turns.release()

    async def _import(self, gameweek: int | None) -> None:
        """The calendar as it stands, with new stats for this gameweek."""
        days = {week: (self._start + timedelta(days=week)).isoformat() for week in self._gameweeks}
        bootstrap = {
            "teams": [{"id": n + 1, "name": f"C{n}", "short_name": f"C{n}"} for n in range(CLUBS)],
            "elements": [
                {"id": n, "web_name": f"P{n}", "now_cost": PRICE}
                | {"team": (n - 1) // ROLES + 1, "element_type": (n - 1) % ROLES + 1}
                for n in PLAYERS
            ],
            "events": [
                {"id": week, "deadline_time": day, "data_checked": week <= self._checked}
                for week, day in days.items()
            ],
            "phases": [],
        }
        fixtures = [
            {"id": _fixture(week, home), "event": week, "team_h": home + 1, "team_a": home + 2}
            | {"kickoff_time": day, "started": week <= self._started}
            | {"finished": week <= self._checked}
            for week, day in days.items()
            for home in range(0, CLUBS, 2)
        ]
        live = (
            {gameweek: {"elements": [self._line(gameweek, n) for n in PLAYERS]}} if gameweek else {}
        )
        request = {"bootstrap": bootstrap, "fixtures": fixtures, "live": live}
        await self._caller.require(
            "import", f"POST /admin{SEASON}/imports", request, season=self._id
        )

    def _line(self, gameweek: int, player: int) -> dict[str, Any]:
        stats = {"minutes": 90, "assists": self._chance.choice([0, 0, 0, 1]), "bonus": 1}
        listed = [{"identifier": name, "value": value} for name, value in stats.items()]
        stats |= dict.fromkeys(UNUSED_STATS, 0)
        fixture = _fixture(gameweek, (player - 1) // ROLES)
        return {"id": player, "stats": stats, "explain": [{"fixture": fixture, "stats": listed}]}

    async def _read_table(self) -> None:
        route = f"GET {SEASON}/table"
        await self._caller.call(self._caller.staff, "table", route, season=self._id)

    async def _await_rewards(self) -> None:
        """Until every gameweek's run is done, and stays so when staff ask for any that is due."""
        before = None
        while True:
            await self._caller.require("run", f"POST /admin{SEASON}/run", season=self._id)
            runs = [await self._run_of(gameweek) for gameweek in self._gameweeks]
            if runs == before and all(run["state"] == "done" for run in runs):
                return
            before = runs
            await asyncio.sleep(POLL_SECONDS)

    async def _run_of(self, gameweek: int) -> Any:
        caller, season = self._caller, self._id
        run = await caller.require(
            "watch", f"GET /admin{GAMEWEEK}", season=season, gameweek=gameweek
        )
        if run["state"] == "failed":
            route = f"POST /admin{GAMEWEEK}/retry"
            await caller.call(caller.staff, "retry", route, season=season, gameweek=gameweek)
        return run


def _fixture(gameweek: int, club: int) -> int:
    return gameweek * CLUBS + club // 2
