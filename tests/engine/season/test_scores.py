import random
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from matchday.engine.errors import Invalid
from matchday.engine.formations import Formation
from matchday.engine.season.records import RECORD, pack_record
from matchday.engine.season.rules import Chip, SeasonRules
from matchday.engine.season.scores import Fault, PlayerWeek, explain, score, scoresheet
from matchday.engine.season.squads import Picks
from tests.engine.season.league import MARKET, PICKS, PLAYERS, RULES

GAMEWEEK = 7
FIVE_A_SIDE = SeasonRules(
    squad=Formation(size=7, roles={"GK": (1, 2), "DEF": (2, 3), "FWD": (2, 3)}, credits=50),
    eleven=Formation(size=5, roles={"GK": (1, 1), "DEF": (1, 3), "FWD": (2, 3)}),
    captain=3,
    triple_captain=5,
)


def allows(formation, players, weeks):
    roles = Counter(weeks[player].role for player in players)
    return all(low <= roles[role] <= high for role, (low, high) in formation.roles.items())


def reference(rules, weeks, picks, chip):
    """The rules, as plainly as they can be written: multipliers, and substitutions."""
    eleven = list(picks.players[: rules.eleven.size])
    bench = [p for p in picks.players if p not in eleven and (weeks[p].minutes or weeks[p].carded)]
    substitutions = []
    for place, starter in enumerate(eleven):
        if weeks[starter].finished and not weeks[starter].minutes and not weeks[starter].carded:
            for reserve in bench:
                if allows(rules.eleven, [*eleven[:place], reserve, *eleven[place + 1 :]], weeks):
                    eleven[place] = reserve
                    bench.remove(reserve)
                    substitutions.append((starter, reserve))
                    break
    multipliers = {p: int(p in eleven or chip is Chip.bench_boost) for p in picks.players}
    for leader in (picks.captain, picks.vice_captain):
        if weeks[leader].minutes or not weeks[leader].finished:
            triple = chip is Chip.triple_captain
            multipliers[leader] = rules.triple_captain if triple else rules.captain
            break
    return multipliers, substitutions


def random_week(draw, role):
    minutes = draw.choice([0, 0, 30, 90, 180])
    points = draw.randrange(-300, 2000, 50)
    return PlayerWeek(role, points, minutes, draw.random() < 0.2, draw.random() < 0.8)


def random_picks(draw, rules, weeks):
    size = rules.eleven.size
    while not allows(rules.squad, squad := draw.sample(list(weeks), rules.squad.size), weeks):
        pass
    while not allows(rules.eleven, squad[:size], weeks):
        draw.shuffle(squad)
    return Picks(tuple(squad), *draw.sample(squad[:size], 2))


@pytest.mark.parametrize("rules", [RULES, FIVE_A_SIDE])
@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_agrees_with_the_plain_reference(rules, seed):
    draw = random.Random(seed)
    roles = [role for role, (_, most) in rules.squad.roles.items() for _ in range(2 * most)]
    weeks = {65535 - index: random_week(draw, role) for index, role in enumerate(roles)}
    cases = [
        (random_picks(draw, rules, weeks), draw.choice([None, *Chip]), draw.choice([0, 4, 8]))
        for _ in range(400)
    ]
    records = [pack_record(picks, GAMEWEEK, chip, 3, hit) for picks, chip, hit in cases]
    sheet = scoresheet(rules, GAMEWEEK, weeks)
    scores = score(sheet, np.frombuffer(b"".join(records), RECORD))
    for row, (picks, chip, hit) in enumerate(cases):
        multipliers, substitutions = reference(rules, weeks, picks, chip)
        points = sum(weeks[player].points * times for player, times in multipliers.items())
        bench = sum(weeks[player].points for player, times in multipliers.items() if not times)
        assert [column[row] for column in scores] == [points, points - hit * 100, bench, 3, 0]
        shown = explain(sheet, records[row])
        assert (shown.points, shown.bench_points) == (points, bench)
        assert {pick.player: pick.multiplier for pick in shown.picks} == multipliers
        assert [(s.player_out, s.player_in) for s in shown.substitutions] == substitutions


def sheet_with(changes=()):
    """Everyone plays and scores 2, but for these."""
    weeks = {player: PlayerWeek(listing.role, 200, 90) for player, listing in MARKET.items()}
    for player in changes:
        weeks[player] = PlayerWeek(MARKET[player].role, **changes[player])
    return scoresheet(RULES, GAMEWEEK, weeks)


@pytest.mark.parametrize(
    ("changes", "chip", "points", "substitutions"),
    [
        ({}, None, 24, []),
        ({}, Chip.triple_captain, 26, []),
        ({306: {}}, Chip.bench_boost, 30, [(306, 313)]),
        ({202: {}}, None, 24, [(202, 214)]),  # The midfielder would leave two defenders.
        ({101: {}, 112: {}}, None, 22, []),
        ({306: {"carded": True, "points": -100}}, None, 21, []),
        ({409: {}, 305: {"minutes": 1, "points": 900}}, Chip.triple_captain, 47, [(409, 313)]),
        ({409: {"carded": True, "points": -100}}, None, 21, []),  # He stays, without the armband.
        ({409: {}, 305: {}}, None, 22, [(305, 313), (409, 214)]),
        ({409: {"finished": False}}, None, 20, []),
    ],
)
def test_worked_cases(changes, chip, points, substitutions):
    shown = explain(sheet_with(changes), pack_record(PICKS, GAMEWEEK, chip))
    assert shown.points == points * 100
    assert [(s.player_out, s.player_in) for s in shown.substitutions] == substitutions


def test_picks_carried_over_leave_their_chip_and_hit_behind():
    record = pack_record(PICKS, GAMEWEEK - 1, Chip.bench_boost, transfers=3, hit=8)
    scores = score(sheet_with(), np.frombuffer(record, RECORD))
    assert [column[0] for column in scores] == [2400, 2400, 800, 0, 0]


def test_a_manager_who_cannot_be_scored_is_flagged_and_stops_nobody():
    def ending(player):
        return pack_record(replace(PICKS, players=(*PLAYERS[:14], player)), GAMEWEEK)

    cases = {
        ending(999): Fault.unknown_player,
        ending(214): Fault.duplicate_player,
        ending(315): Fault.illegal_formation,
        pack_record(replace(PICKS, captain=313), GAMEWEEK): Fault.illegal_armband,
        pack_record(replace(PICKS, captain=305), GAMEWEEK): Fault.illegal_armband,
        pack_record(PICKS, GAMEWEEK + 1): Fault.wrong_gameweek,
        pack_record(PICKS, GAMEWEEK - 1, Chip.free_hit): Fault.wrong_gameweek,
        bytes(RECORD.itemsize): Fault.corrupt_picks,
        b"\xff" * RECORD.itemsize: Fault.corrupt_picks,
        ending(215): Fault.none,
    }
    copies = 25_000  # Enough to be split between threads.
    scores = score(sheet_with(), np.frombuffer(b"".join(cases) * copies, RECORD))
    assert scores.faults.tolist() == list(cases.values()) * copies
    assert scores.points.tolist() == ([0] * 9 + [2400]) * copies
    with pytest.raises(Invalid, match="corrupt picks"):
        explain(sheet_with(), b"short")
