"""Each match, as its staff and users know it, beside its rows."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from math import inf
from typing import Any

from faults.checker import rules
from faults.checker.stored import Rows, Stored
from faults.history import History

Contest = tuple[int, int]  # A template, and a number.


class Match:
    def __init__(self, history: History, stored: Stored, match_id: int, published: Any) -> None:
        self.id = match_id
        self.history = History(call for call in history if call.about.get("match") == match_id)
        accepted = self.history.accepted
        self.players: list[str] = [player["id"] for player in published["players"]]
        self.deadline = datetime.fromisoformat(published["deadline"]).timestamp()
        # By shard. A gate that never closed has no end.
        self.closed_at = [
            min((g["closed_at"].timestamp() for g in gates if g["closed_at"]), default=inf)
            for shard in stored.shards
            for gates in [[gate for gate in shard["gates"] if gate["scope"] == match_id]]
        ]
        self.offers = {call.body["id"]: call.body["offer"] for call in accepted("offer")}
        self.is_abandoned = bool(accepted("abandon"))
        self.cancelled = {(c.about["template"], c.about["contest"]) for c in accepted("cancel")}
        self.points = {call.body["number"]: _points(call.request) for call in accepted("score")}
        self.final_version = max(
            (call.request["version"] for call in accepted("sign off")), default=None
        )
        self.entries = sorted(
            stored.rows("entries", match_id=match_id), key=lambda row: (row["joined_at"], row["id"])
        )
        self.teams = {
            (row["user_id"], row["number"]): self.named(row["lineup"])
            for row in stored.rows("teams", match_id=match_id)
        }
        self.contests: dict[Contest, Rows] = defaultdict(list)
        for row in self.entries:
            if row["has_spot"]:
                self.contests[row["template_id"], row["contest"]].append(row)

    def named(self, lineup: bytes) -> Sequence[str]:
        return [self.players[index] for index in lineup]

    def lineup_of(self, entry: dict[str, Any]) -> Sequence[str] | None:
        return self.teams.get((entry["user_id"], entry["team"]))

    def terms_of(self, template_id: int) -> Any:
        return self.offers[template_id]["terms"]

    def closed_for(self, user_id: int) -> float:
        return self.closed_at[user_id % len(self.closed_at)]

    def scores(self, contest: Contest, version: int | None) -> dict[int, int]:
        points = self.points.get(version, {})
        return {
            row["id"]: rules.score(self.lineup_of(row) or self.players[:3], points)
            for row in self.contests.get(contest, [])
        }


def matches(history: History, stored: Stored) -> list[Match]:
    return [Match(history, stored, c.body["id"], c.request) for c in history.accepted("publish")]


def _points(request: Any) -> dict[str, int]:
    events = [each["event"] for each in request["events"]]
    return {e["player"]: rules.player_points(e["stats"]) for e in events if e["type"] == "stats"}
