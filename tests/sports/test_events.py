import msgspec
import pytest

from matchday.engine.scoring import StatLine
from matchday.sports.events import (
    Ball,
    FeedEvent,
    PlayerStats,
    Result,
    Substitute,
    TeamSheet,
    Wicket,
    players_in,
    stat_lines,
)

RUN_OUT = Ball(1, 12, 3, "a", "b", runs=1, wickets=(Wicket("c", "run_out", (None, "b", "d")),))
BALL = {"type": "ball", "innings": 1, "over": 0, "delivery": 1, "batter": "a", "bowler": "b"}


def decode(document):
    return msgspec.json.decode(msgspec.json.encode(document), type=FeedEvent)


@pytest.mark.parametrize(
    ("event", "position", "players"),
    [
        (RUN_OUT, "ball/1/12/3", ["a", "b", "c", "d"]),
        (TeamSheet("Otters", ("a", "b")), "sheet/Otters", ["a", "b"]),
        (Substitute("Otters", "c"), "substitute/c", ["c"]),
        (PlayerStats("a", {"goals": 2}, 7), "stats/7/a", ["a"]),
        (Result(no_result=True), "result", []),
    ],
)
def test_an_event_has_a_position_and_players_and_survives_json(event, position, players):
    assert decode(FeedEvent.of(event, 2)) == FeedEvent(position, event, 2)
    assert players_in(event) == players


def test_only_an_explicit_null_retracts():
    assert decode({"position": "result", "revision": 1, "event": None}).event is None
    with pytest.raises(msgspec.ValidationError, match="missing required field `event`"):
        decode({"position": "result", "revision": 1})


def test_providers_that_differ_only_in_fielders_agree_without_them():
    terse = Ball(1, 12, 3, "a", "b", runs=1, wickets=(Wicket("c", "run_out"),))
    assert terse != RUN_OUT
    assert terse != RUN_OUT
    assert terse.completed_by(RUN_OUT) == RUN_OUT


def test_stats_are_added_to_what_the_balls_show():
    events = [PlayerStats("a", {"runs": 2, "catches_dropped": 1}, 1), Ball(1, 0, 1, "a", "b", 1)]
    expected = StatLine("a", {"balls_faced": 1, "catches_dropped": 1, "runs": 3}, 1)
    assert stat_lines(events)[0] == expected


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({**BALL, "over": 1}, "position is 'ball/1/1/1', not 'ball/1/0/1'"),
        ({**BALL, "runs": -1}, ">= 0 - at `$.event.runs`"),
        ({**BALL, "runs": 10**6}, "<= 20"),
        ({**BALL, "rnus": 4}, "unknown field `rnus`"),
        ({**BALL, "wides": 1, "runs": 4}, "a wide cannot"),
        ({**BALL, "bowler": "a"}, "the same player"),
        ({**BALL, "batter": ""}, "$.event.batter"),
        ({**BALL, "batter": "a\x00"}, "$.event.batter"),
        ({**BALL, "batter": "a\n"}, "$.event.batter"),
        ({**BALL, "batter": "a" * 101}, "length <= 100"),
        ({**BALL, "balls_per_over": 0}, ">= 1"),
        ({**BALL, "wickets": [{"player": "a", "kind": "eaten"}]}, "'eaten'"),
        ({**BALL, "wickets": [{"player": "a", "kind": "lbw"}] * 2}, "out twice"),
        ({**BALL, "wickets": [{"player": "a", "kind": "caught", "fielders": ["c", "d"]}]}, "not 2"),
        ({"type": "team_sheet", "side": "Otters", "players": ["a", "a"]}, "a player twice"),
        ({"type": "team_sheet", "side": "Otters", "players": []}, "length >= 1"),
        ({"type": "stats", "player": "a", "stats": {"goals": 2**40}}, "<= 100000"),
        ({"type": "result", "no_result": True, "winner": "Otters"}, "has no winner"),
        ({"type": "toss"}, "'toss'"),
    ],
)
def test_a_bad_event_is_refused_with_its_cause(event, cause):
    with pytest.raises(msgspec.ValidationError) as refusal:
        decode({"position": "ball/1/0/1", "event": event})
    assert cause in str(refusal.value)
