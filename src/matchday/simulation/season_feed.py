"""A made-up football league, which answers as the FPL API does."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.engine.season.leagues import opponents
from matchday.season.importing import Replies
from matchday.sports.football_stats import STATS, TOP_BONUS

RULES = "fpl-2025-26"
CLUBS = 20
# A club's players by FPL's `element_type`, and the chance that one of each type scores.
ROSTER = (1,) * 3 + (2,) * 9 + (3,) * 9 + (4,) * 4
REGULARS = (0, 3, 4, 5, 6, 12, 13, 14, 15, 21, 22)
GOAL_RATES = {1: 0.0, 2: 0.05, 3: 0.18, 4: 0.4}
# The `element_type` of each slot of a squad: 4-4-2, then the bench.
SLOTS = (1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 1, 2, 3, 4)
STYLES = ("Town", "Rovers", "Athletic", "Wanderers")
PLACES = ("Northfield", "Southgate", "Eastbrook", "Westmoor", "Highcliff")

Json = dict[str, Any]


class Provider:
    """Its replies are plain data, which a caller may edit before `replies` encodes them."""

    def __init__(self, gameweeks: int, seed: int) -> None:
        self._chance = np.random.default_rng(seed)
        start = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
        names = [f"{place} {style}" for place in PLACES for style in STYLES]
        self.teams = [
            {"id": club, "name": name, "short_name": name[:2].upper() + name.split()[1][0]}
            for club, name in enumerate(names, start=1)
        ]
        self.events: list[Json] = [
            {"id": week + 1, "deadline_time": start + timedelta(weeks=week), "data_checked": False}
            for week in range(gameweeks)
        ]
        self.phases: list[Json] = []
        self.elements: list[Json] = [
            {
                "id": club * len(ROSTER) + shirt + 1,
                "web_name": f"{self.teams[club]['short_name']} {shirt + 1}",
                "team": club + 1,
                "element_type": kind,
                "now_cost": int(self._chance.integers(40, 56)) + 5 * (shirt in REGULARS),
            }
            for club in range(CLUBS)
            for shirt, kind in enumerate(ROSTER)
        ]
        pairs = [
            (week, home, int(away))
            for week in range(gameweeks)
            for home, away in enumerate(opponents(CLUBS, week))
            if home < away
        ]
        self.fixtures: list[Json] = [
            {
                "id": number,
                "event": week + 1,
                "team_h": home + 1,
                "team_a": away + 1,
                "kickoff_time": start + timedelta(weeks=week, hours=2),
            }
            for number, (week, home, away) in enumerate(pairs, start=1)
        ]
        self.stats: dict[int, dict[int, dict[str, int]]] = {}  # By fixture, then by player.

    def play(self, gameweek: int, matches: int | None = None) -> None:
        """Play this many more of the gameweek's fixtures, or all that are left."""
        left = [f for f in self.fixtures if f["event"] == gameweek and f["id"] not in self.stats]
        for fixture in left[:matches]:
            home, away = (self._side(fixture[side]) for side in ("team_h", "team_a"))
            goals = [sum(line["goals_scored"] for line in side.values()) for side in (home, away)]
            for side, against in ((home, goals[1]), (away, goals[0])):
                for line in side.values():
                    line["goals_conceded"] = against * (line["minutes"] > 0)
                    line["clean_sheets"] = int(not against and line["minutes"] >= 60)
            lines = self.stats[fixture["id"]] = home | away
            best = sorted(lines.values(), key=lambda line: -line["bps"])
            for place, line in enumerate(best[:TOP_BONUS]):
                line["bonus"] = TOP_BONUS - place
            fixture.update(started=True, finished=True)
            fixture.update(team_h_score=goals[0], team_a_score=goals[1])

    def finish(self, gameweek: int) -> None:
        self.play(gameweek)
        self.events[gameweek - 1]["data_checked"] = True

    def move_prices(self) -> None:
        for element in self.elements:
            element["now_cost"] += int(self._chance.choice([-1, 0, 1], p=[0.1, 0.8, 0.1]))

    def bootstrap(self) -> Json:
        parts = ("teams", "elements", "events", "phases")
        return {part: getattr(self, part) for part in parts}

    def live(self, gameweek: int) -> Json:
        played = [
            f["id"] for f in self.fixtures if f["event"] == gameweek and f["id"] in self.stats
        ]
        elements = []
        for player in (element["id"] for element in self.elements):
            lines = {
                each: self.stats[each][player] for each in played if player in self.stats[each]
            }
            explain = [
                {"fixture": each, "stats": [{"identifier": k, "value": v} for k, v in line.items()]}
                for each, line in lines.items()
            ]
            totals = {name: sum(line[name] for line in lines.values()) for name in STATS}
            elements.append({"id": player, "stats": totals, "explain": explain})
        return {"elements": elements}

    def replies(self, *gameweeks: int) -> Replies:
        encode = msgspec.json.encode
        live = {gameweek: encode(self.live(gameweek)) for gameweek in gameweeks}
        return Replies(encode(self.bootstrap()), encode(self.fixtures), live)

    def draw_squads(self, count: int) -> NDArray[np.uint16]:
        """Legal squads that favour regulars, a row each. No two players share a club."""
        clubs = np.tile(np.arange(CLUBS, dtype=np.uint16), (count, 1))
        squads: NDArray[np.uint16] = self._chance.permuted(clubs, axis=1)[:, : len(SLOTS)].copy()
        squads *= len(ROSTER)
        for slot, kind in enumerate(SLOTS):
            shirts = [shirt for shirt, each in enumerate(ROSTER) if each == kind]
            shirts += [shirt for shirt in shirts if shirt in REGULARS] * 9
            squads[:, slot] += self._chance.choice(np.array(shirts, np.uint16), count) + 1
        return squads

    def _side(self, club: int) -> dict[int, dict[str, int]]:
        chance, lines = self._chance, {}
        for element in (each for each in self.elements if each["team"] == club):
            line = lines[element["id"]] = dict.fromkeys(STATS, 0)
            is_regular = (element["id"] - 1) % len(ROSTER) in REGULARS
            if chance.random() > (0.9 if is_regular else 0.25):
                continue
            kind = element["element_type"]
            minutes = int(chance.integers(55, 91) if is_regular else chance.integers(1, 35))
            line.update(
                minutes=minutes,
                goals_scored=int(chance.poisson(GOAL_RATES[kind] * minutes / 90)),
                assists=int(chance.poisson(0.12 * minutes / 90)),
                yellow_cards=int(chance.random() < 0.12),
                saves=int(chance.poisson(3)) * (kind == 1),
                defensive_contribution=int(chance.poisson(8 * minutes / 90)),
            )
            line["bps"] = minutes // 10 + 20 * line["goals_scored"] + 9 * line["assists"]
        return lines
