"""Real matches, against the points and scorecards that their publishers gave."""

import csv
from collections import Counter, defaultdict
from decimal import Decimal

import msgspec
import pytest
from msgspec.structs import replace

from matchday.engine.formations import find_fault
from matchday.engine.scoring import score_players
from matchday.sports.cricsheet import default_rule_set, read_match
from matchday.sports.events import Ball, FeedEvent, Result, TeamSheet, players_in, stat_lines
from matchday.sports.players import infer_players, read_players, read_roles
from matchday.sports.rule_sets import shipped_rule_set

COMPONENTS_2020 = {
    "Starting 11": ["in_team"],
    "Runs": ["runs"],
    "4's": ["four_bonus"],
    "6's": ["six_bonus"],
    "S/R": ["strike_rate"],
    "30/50/100": ["milestone"],
    "Duck": ["duck"],
    "Wkts": ["wickets"],
    "Maiden Over": ["maidens"],
    "E/R": ["economy"],
    "Bonus": ["haul"],
    "Catch": ["catches"],
    "Run Out/Stumping": ["run_outs", "stumpings"],
}


@pytest.fixture(scope="module")
def folder(reference_data):
    return reference_data / "cricket"


@pytest.fixture(scope="module")
def matches(folder):
    return {path.stem: read_match(path) for path in sorted(folder.glob("matches/*.json"))}


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def events_of(match):
    return [item.event for item in match.events]


def test_every_match_is_read(folder, matches):
    listed = rows(folder / "matches.csv")
    assert sorted(matches) == sorted(row["match_id"] for row in listed)
    for row in listed:
        match = matches[row["match_id"]]
        first, second, *play, last = events = events_of(match)
        assert str(match.date) == row["date"]
        assert sorted(match.sides) == sorted(row["teams"].split(" v "))
        assert [type(first), type(second), type(last)] == [TeamSheet, TeamSheet, Result]
        assert len(first.players) == len(second.players) == 11
        assert last.no_result == ("no_result" in row["tags"].split())
        assert any(isinstance(event, Ball) for event in play)
        named = {player for event in events for player in players_in(event)}
        assert named == {person.id for person in match.people}
        sent = msgspec.json.encode(match.events)
        assert msgspec.json.decode(sent, type=list[FeedEvent]) == match.events


def with_run_out_fielders(match, corrections):
    """The events that stand once a scorer has named the fielders, each in a second revision."""
    ids = {person.name: person.id for person in match.people}
    log = list(match.events)
    for row in corrections:
        out = int(row["innings"]), ids[row["player_out"]]
        (ball,) = (
            event
            for event in events_of(match)
            if isinstance(event, Ball)
            and any((event.innings, w.player) == out for w in event.wickets)
        )
        names = row["fielders"].split(";")
        fielders = tuple(None if name.startswith("sub ") else ids[name] for name in names)
        wickets = (replace(ball.wickets[0], fielders=fielders),)
        log.append(FeedEvent.of(replace(ball, wickets=wickets), revision=1))
    return {item.position: item.event for item in log}.values()


def test_official_2020_points_come_out_by_component(folder, matches):
    scoring = shipped_rule_set("cricket-t20-2020").scoring
    corrections = rows(folder / "run-out-fielders-2020.csv")
    official = defaultdict(list)
    for row in rows(folder / "official-points-2020.csv"):
        official[row["match_id"]].append(row)
    assert official
    for key, players in official.items():
        match = matches[key]
        roles = {row.id: row.role for row in read_players(folder / "players-2020.csv", key)}
        fixed = with_run_out_fielders(match, [c for c in corrections if c["match_id"] == key])
        corrected = score_players(scoring, stat_lines(fixed), roles)
        as_published = score_players(scoring, stat_lines(events_of(match)), roles)
        for row in players:
            points = corrected[row["player_id"]]
            ours = {
                column: sum(points.breakdown.get(name, 0) for name in names)
                for column, names in COMPONENTS_2020.items()
            }
            assert ours == {column: Decimal(row[column]) * 100 for column in ours}, row
            assert points.total == Decimal(row["Total"]) * 100, row
            needs_fielders = row["needs_run_out_fielders"] == "1"
            assert (as_published[row["player_id"]] != points) == needs_fielders, row


def test_official_2026_totals_come_out(folder, matches):
    scoring = shipped_rule_set("cricket-t20-2026").scoring
    roles = read_roles(folder / "official-points-2026.csv", "")
    totals = Counter()
    for key in range(1527674, 1527684):
        lines = stat_lines(events_of(matches[str(key)]))
        totals.update(
            {p: points.total for p, points in score_players(scoring, lines, roles).items()}
        )
    different = {
        row["name"]
        for row in rows(folder / "official-points-2026.csv")
        if totals[row["player_id"]] != Decimal(row["points_matches_1_to_10"]) * 100
    }
    # For these four, the two publishers disagree about what happened.
    assert different == {"Ishan Kishan", "Nitish Kumar Reddy", "Mukesh Kumar", "Finn Allen"}


@pytest.mark.parametrize(
    ("card", "file", "stats"),
    [
        ("bat", "batting", {"runs": "runs", "balls": "balls_faced", "out": "dismissed"}),
        ("bat", "batting", {"fours": "fours", "sixes": "sixes"}),
        ("bowl", "bowling", {"balls": "balls_bowled", "conceded": "runs_conceded"}),
        ("bowl", "bowling", {"maidens": "maidens", "wickets": "wickets"}),
    ],
)
def test_scorecards_come_out(folder, matches, card, file, stats):
    published = rows(folder / "scorecards" / f"{file}.csv")
    ours = {
        (key, line.player, line.period): line.stats
        for key in {row["match_id"] for row in published}
        for line in stat_lines(events_of(matches[key]))
    }
    different = set()
    for row in published:
        line = ours.get((row["match_id"], row["cricsheet_person_id"], int(row["innings"])), {})
        for field, stat in stats.items():
            if (count := line.get(stat, 0)) != int(row[field]):
                different.add((row["match_id"], row["cricsheet_name"], field, count))
    assert different == {
        (row["match_id"], row["player"], row["field"], int(row["from_cricsheet"]))
        for row in rows(folder / "scorecards" / "known-differences.csv")
        if row["card"] == card and row["field"] in stats
    }


def test_guessed_players_make_a_legal_team_in_every_match(matches):
    shape = {"WK": 1, "BAT": 4, "AR": 2, "BOWL": 4}
    for match in matches.values():
        players = infer_players(match)
        assert [player.id for player in players] == [person.id for person in match.people]
        team = []
        for place, (role, count) in enumerate(shape.items()):
            side = match.sides[place // 2]
            team += [p for p in players if (p.side, p.role) == (side, role)][:count]
        assert find_fault(shipped_rule_set(default_rule_set(match)).team, team) is None, match.key
