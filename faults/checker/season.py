"""P2, P4, P6 and P8 in season play. Squads are rebuilt from the requests that were accepted."""

import json
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import inf
from typing import Any, NamedTuple

from faults.checker import rules
from faults.checker.findings import Breach, differences
from faults.checker.stored import Stored
from faults.history import History

ELEVEN = 11
HIT_POINTS = 4
MAX_SAVED_TRANSFERS = 5
WHOLE_SEASON = 0
# As stored: a gameweek's scope is its season and its number, and a reward's reference is its
# scope and its instalment.
GAMEWEEK_BITS, INSTALMENT_BITS = 8, 16

Points = Mapping[int, Mapping[int, int]]  # By gameweek, then player.
Table = dict[int, tuple[int, int]]  # By manager: points and rank.


class Week(NamedTuple):
    players: list[int]
    captain: int
    counted_transfers: int
    hit: int


class Season:
    def __init__(self, history: History, season_id: int) -> None:
        self.id = season_id
        self.history = History(call for call in history if call.about.get("season") == season_id)
        entered = sorted(self.history.accepted("enter"), key=lambda call: call.body["manager"])
        self.managers = {call.user_id: call.body["manager"] for call in entered}
        self.gameweeks = [
            call.about["gameweek"] for call in self.history.accepted("close gameweek")
        ]
        self.weeks = {c.body["manager"]: self._weeks(c.user_id, c.request) for c in entered}
        # After each import: the points of the gameweeks that were then final.
        self.finals: list[Points] = [{}]
        for call in self.history.accepted("import"):
            checked = [e["id"] for e in call.request["bootstrap"]["events"] if e["data_checked"]]
            for gameweek, reply in call.request["live"].items():
                if gameweek in checked:
                    points = {each["id"]: _points(each["stats"]) for each in reply["elements"]}
                    self.finals.append({**self.finals[-1], gameweek: points})

    def scope(self, gameweek: int) -> int:
        return self.id << GAMEWEEK_BITS | gameweek

    def table(self, points: Points, gameweek: int) -> Table | None:
        """None unless all the points that it covers are final."""
        covered = [gameweek] if gameweek else self.gameweeks
        if not covered or not set(covered) <= points.keys():
            return None
        orders = {}
        for manager, weeks in self.weeks.items():
            total = sum(_net(weeks[each], points[each]) for each in covered)
            transfers = 0 if gameweek else sum(week.counted_transfers for week in weeks.values())
            orders[manager] = total, -transfers
        return {who: (orders[who][0], rank) for who, rank in rules.ranks(orders).items()}

    def _weeks(self, user_id: int, entry: Any) -> dict[int, Week]:
        made = [call for call in self.history.accepted("transfer") if call.user_id == user_id]
        kept, free, weeks = entry["players"], 0, {}
        for gameweek in self.gameweeks:
            asked = [call.request for call in made if call.request["gameweek"] == gameweek]
            players = kept
            for request in sorted(asked, key=lambda request: request["version"]):
                (move,) = request["moves"]
                players = [move["player_in"] if p == move["player_out"] else p for p in players]
            is_free_hit = any(request["chip"] for request in asked)
            counted = 0 if is_free_hit or gameweek == 1 else len(asked)
            hit = HIT_POINTS * max(0, counted - free)
            weeks[gameweek] = Week(players, entry["captain"], counted, hit)
            if not is_free_hit:
                kept, free = players, min(max(0, free - counted) + 1, MAX_SAVED_TRANSFERS)
        return weeks


def transfers(history: History, stored: Stored) -> Iterator[Breach]:
    for season in _seasons(history):
        closed_at = defaultdict(lambda: inf) | {
            gate["scope"]: gate["closed_at"].timestamp()
            for gate in stored.season["gates"]
            if gate["closed_at"]
        }
        told, spent = defaultdict(list), set()
        for call in season.history.accepted("transfer"):
            gameweek, manager = call.request["gameweek"], season.managers[call.user_id]
            told[manager, call.body["version"]].append((gameweek, call.request["moves"]))
            if (manager, call.request["version"]) in spent:
                yield Breach("P2", f"{call} changed a version of the squad that was out of date.")
            spent.add((manager, call.request["version"]))
            if call.first_sent_at > closed_at[season.scope(gameweek)]:
                yield Breach("P4", f"{call} was sent after the close, and was accepted.")
        logged = {
            (row["manager"], row["version"]): [(row["gameweek"], json.loads(row["moves"]))]
            for row in stored.season["transfers"]
            if row["season_id"] == season.id
        }
        yield from differences("P2", f"In season {season.id}, the transfer", told, logged)
        for row in stored.season["weeks"]:
            if row["season_id"] == season.id and row["gameweek"] in season.gameweeks:
                due = season.weeks.get(row["manager"], {}).get(row["gameweek"])
                *players, _, _, hit = struct.unpack("<15HIHH", row["record"])
                if due is None or (due.players, due.hit) != (players, hit):
                    yield Breach("P2", f"A stored week has {players} less {hit}, and not {due}.")
                if row["saved_at"].timestamp() > closed_at[season.scope(row["gameweek"])]:
                    yield Breach("P4", f"Manager {row['manager']} changed a closed gameweek.")
        for call in season.history.accepted("peek at squad"):
            if call.answers[0].ended_at < closed_at[season.scope(call.about["gameweek"])]:
                yield Breach("P4", f"{call} showed a squad before the close.")


def tables(history: History, _: Stored) -> Iterator[Breach]:
    for season in _seasons(history):
        for call in season.history.accepted("table", "final table"):
            places = call.body["places"]
            shown = {each["manager"]: (Fraction(each["points"]), each["rank"]) for each in places}
            due: Mapping[int, object] | None
            if call.action == "final table":
                due = season.table(season.finals[-1], call.about.get("gameweek", WHOLE_SEASON))
            else:  # It names no version of its points, so only its order can be checked.
                orders = {p["manager"]: (Fraction(p["points"]), -p["transfers"]) for p in places}
                due = {who: (orders[who][0], rank) for who, rank in rules.ranks(orders).items()}
            yield from differences("P6", f"In {call}, manager", due or {}, shown)


def rewards(history: History, stored: Stored) -> Iterator[Breach]:
    """A manager has what the last points give, or more only if earlier final points gave that."""
    paid: Counter[tuple[int, int]] = Counter()
    for row in stored.rows("ledger", reason="reward"):
        paid[row["reference"] >> INSTALMENT_BITS, row["user_id"]] += row["amount"]
    for season in _seasons(history):
        rows = [row for row in stored.season["rewards"] if row["season_id"] == season.id]
        recorded = {(r["gameweek"], r["manager"]): (r["amount"], r["paid"]) for r in rows}
        for gameweek in [*season.gameweeks, WHOLE_SEASON]:
            verdicts = _verdicts(season, gameweek) or [{}]
            for user_id, manager in season.managers.items():
                owed = [verdict.get(manager, 0) for verdict in verdicts]
                got = paid.pop((season.scope(gameweek), user_id), 0)
                name = f"In season {season.id}, gameweek {gameweek}, manager {manager}"
                if got not in [amount for amount in [*owed, 0] if amount >= owed[-1]]:
                    yield Breach("P8", f"{name} was paid {got}, and was owed in turn {owed}.")
                if (kept := recorded.get((gameweek, manager), (0, 0))) != (owed[-1], got):
                    yield Breach("P8", f"{name} is on record with {kept}, not {owed[-1], got}.")
    yield from differences("P8", "The reward", {}, paid)


def _verdicts(season: Season, gameweek: int) -> list[dict[int, int]]:
    """What each manager is owed, under each set of final points in turn."""
    offered = season.history.accepted("gameweek prizes" if gameweek else "season prizes")
    prizes = [prize for call in offered for prize in rules.by_place(call.request["tiers"])]
    return [
        rules.share({manager: rank for manager, (_, rank) in table.items()}, prizes)
        for points in season.finals
        if (table := season.table(points, gameweek))
    ]


def _seasons(history: History) -> list[Season]:
    return [Season(history, call.body["id"]) for call in history.accepted("create season")]


def _points(stats: Mapping[str, int]) -> int:
    """Everyone plays the whole match, which is worth two."""
    return 2 + 3 * stats["assists"] + stats["bonus"]


def _net(week: Week, points: Mapping[int, int]) -> int:
    return sum(points[player] for player in [*week.players[:ELEVEN], week.captain]) - week.hit
