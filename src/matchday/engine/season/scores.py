"""A gameweek's scores, for millions of managers or for one with the working shown.

Points are in hundredths throughout.
"""

from collections.abc import Mapping
from enum import IntEnum
from itertools import product
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.engine.errors import Invalid
from matchday.engine.formations import Formation
from matchday.engine.kernel import in_slices, kernel
from matchday.engine.season.records import CHIPS, RECORD, Records
from matchday.engine.season.rules import MAX_SQUAD_SIZE, Chip, SeasonRules
from matchday.engine.season.squads import MAX_PLAYER_ID
from matchday.engine.units import POINT_SCALE

# Keeps a squad's sum within the top of a word, and 255 gameweeks of scores within an int32.
MAX_PLAYER_POINTS = 3_000 * POINT_SCALE

# All that the kernel needs of a player is one word, laid out so that words can be added: the sum
# over an eleven holds its points at the top, and a four-bit count of each role at the bottom.
# Between them, each flag has room to be added up, and the first two to be shifted by a slot.
ROLE_BITS = 4
ROLES = 0xFFFF
ABSENT = 16  # His fixtures are over, with no minutes and no card: he can be replaced.
PLAYED = 32  # He can come on.
NO_MINUTES = 36  # His fixtures are over, with no minutes: he cannot wear the armband.
POINTS = 40

LEGAL_ELEVEN, LEGAL_SQUAD = 1, 2
FREE_HIT = CHIPS.index(Chip.free_hit)
BENCH_BOOST = CHIPS.index(Chip.bench_boost)
TRIPLE_CAPTAIN = CHIPS.index(Chip.triple_captain)
LAST_CHIP = len(CHIPS) - 1
# A set of slots is a bit mask. This gives the first slot of any such set.
FIRST_SLOT = np.zeros(1 << MAX_SQUAD_SIZE, np.int8)
for _slot in range(MAX_SQUAD_SIZE):
    FIRST_SLOT[1 << _slot :: 2 << _slot] = _slot


class Fault(IntEnum):
    """Why a manager could not be scored."""

    none = 0
    corrupt_picks = 1
    unknown_player = 2
    duplicate_player = 3
    illegal_formation = 4
    illegal_armband = 5
    wrong_gameweek = 6  # Picks of a later gameweek, or of a free hit that is over.


class PlayerWeek(msgspec.Struct, frozen=True):
    """A player's gameweek, added up over his fixtures. The defaults are a blank gameweek."""

    role: str
    points: int = 0
    minutes: int = 0
    carded: bool = False
    finished: bool = True  # None of his fixtures is still to end.


class Scoresheet(NamedTuple):
    """A gameweek's player points and rules, in the form that the kernel reads."""

    gameweek: int
    players: NDArray[np.int64]  # A word for every possible id. An unknown player's is zero.
    legal: NDArray[np.uint8]  # For every count of roles, whether it is an eleven or a squad.
    squad_size: int
    eleven_size: int
    captain: int
    triple_captain: int


class Scores(NamedTuple):
    """A row for each manager. One with a fault has zero in every other column."""

    points: NDArray[np.int32]  # Before hits.
    net_points: NDArray[np.int32]
    bench_points: NDArray[np.int32]
    transfers: NDArray[np.int32]
    faults: NDArray[np.uint8]


class ScoredPick(msgspec.Struct, frozen=True):
    player: int
    points: int  # His own, before the multiplier.
    multiplier: int  # Zero for a player who does not count.


class Substitution(msgspec.Struct, frozen=True):
    player_out: int
    player_in: int


class Explanation(msgspec.Struct, frozen=True):
    points: int
    net_points: int
    bench_points: int
    picks: list[ScoredPick]  # In the order picked.
    substitutions: list[Substitution]


def scoresheet(rules: SeasonRules, gameweek: int, players: Mapping[int, PlayerWeek]) -> Scoresheet:
    """Prepare a gameweek once. `players` is everyone in the season, with a fixture or not."""
    one_of = {role: 1 << ROLE_BITS * index for index, role in enumerate(rules.roles)}
    words = np.zeros(MAX_PLAYER_ID + 1, np.int64)
    for player, week in players.items():
        if not 1 <= player <= MAX_PLAYER_ID:
            raise Invalid("bad_player_id", f"Player ids run from 1 to {MAX_PLAYER_ID}: {player}.")
        if week.role not in one_of:
            raise Invalid("unknown_role", f"The rules have no role {week.role} (player {player}).")
        if abs(week.points) > MAX_PLAYER_POINTS:
            raise Invalid("number_out_of_range", f"Player {player}'s points are out of range.")
        played = week.minutes > 0 or week.carded
        words[player] = (
            one_of[week.role]
            | (week.finished and not played) << ABSENT
            | played << PLAYED
            | (week.finished and week.minutes == 0) << NO_MINUTES
            | week.points << POINTS
        )
    legal = np.zeros(ROLES + 1, np.uint8)
    legal[_role_counts(rules.eleven, one_of)] |= LEGAL_ELEVEN
    legal[_role_counts(rules.squad, one_of)] |= LEGAL_SQUAD
    sizes = rules.squad.size, rules.eleven.size
    return Scoresheet(gameweek, words, legal, *sizes, rules.captain, rules.triple_captain)


def score(sheet: Scoresheet, records: Records) -> Scores:
    """Score every manager. One who cannot be scored is flagged, and stops nobody else."""
    scores = _blank_scores(len(records))
    no_working = np.empty((0, 2, MAX_SQUAD_SIZE), np.int8)

    def score_slice(start: int, stop: int) -> None:
        part = Scores(*(column[start:stop] for column in scores))  # type: ignore[arg-type]
        _score(sheet, records[start:stop], part, no_working)

    in_slices(len(records), score_slice)
    return scores


def explain(sheet: Scoresheet, record: bytes) -> Explanation:
    """Show how one manager's score comes about, by the kernel that scores everyone."""
    whole = len(record) == RECORD.itemsize
    records = np.frombuffer(record, RECORD) if whole else np.zeros(1, RECORD)
    scores, working = _blank_scores(1), np.zeros((1, 2, MAX_SQUAD_SIZE), np.int8)
    _score(sheet, records, scores, working)
    if fault := Fault(scores.faults[0]):
        raise Invalid(fault.name, f"These picks cannot be scored: {fault.name.replace('_', ' ')}.")
    players = records["players"][0, : sheet.squad_size].tolist()
    points = (sheet.players[players] >> POINTS).tolist()
    multipliers, replacements = working[0, :, : sheet.squad_size].tolist()
    return Explanation(
        int(scores.points[0]),
        int(scores.net_points[0]),
        int(scores.bench_points[0]),
        [ScoredPick(*pick) for pick in zip(players, points, multipliers, strict=True)],
        [Substitution(players[out], players[on]) for out, on in enumerate(replacements) if on],
    )


def _blank_scores(managers: int) -> Scores:
    points, net_points, bench_points, transfers = np.zeros((4, managers), np.int32)
    return Scores(points, net_points, bench_points, transfers, np.zeros(managers, np.uint8))


def _role_counts(formation: Formation, one_of: Mapping[str, int]) -> list[int]:
    """List every mix of roles that the formation allows, as the kernel would add it up."""
    choices = [
        range(fewest, min(most, formation.size) + 1) for fewest, most in formation.roles.values()
    ]
    return [
        sum(count * one_of[role] for role, count in zip(formation.roles, counts, strict=True))
        for counts in product(*choices)
        if sum(counts) == formation.size
    ]


@kernel
def _score(sheet: Scoresheet, records: Records, scores: Scores, working: NDArray[np.int8]) -> None:
    """Fill `scores`. If `working` has rows, note each slot's multiplier and replacement there."""
    words, legal = sheet.players, sheet.legal
    squad_size, eleven_size = sheet.squad_size, sheet.eleven_size
    all_points, net_points, bench_points, transfers, faults = scores
    last_picked_by = np.full(len(words), -1, np.int32)
    for row in range(len(records)):
        record = records[row]
        players = record["players"]

        # A loop of fixed length is unrolled, and this one has no branch that depends on the picks.
        eleven = squad = flags = 0
        repeated = False
        for slot in range(MAX_SQUAD_SIZE):
            if slot < squad_size:
                word = words[players[slot]]
                squad += word
                eleven = squad if slot < eleven_size else eleven
                flags |= (word & (1 << ABSENT | 1 << PLAYED)) << slot
                repeated |= last_picked_by[players[slot]] == row
                last_picked_by[players[slot]] = row
        absent, played = flags >> ABSENT & 0xFFFF, flags >> PLAYED

        captain, vice_captain = record["captain"], record["vice_captain"]
        current = record["gameweek"] == sheet.gameweek
        fault = Fault.none
        if record["gameweek"] == 0 or record["chip"] > LAST_CHIP:
            fault = Fault.corrupt_picks
        elif record["gameweek"] > sheet.gameweek or (record["chip"] == FREE_HIT and not current):
            fault = Fault.wrong_gameweek
        elif repeated:
            fault = Fault.duplicate_player
        elif not (legal[squad & ROLES] & LEGAL_SQUAD and legal[eleven & ROLES] & LEGAL_ELEVEN):
            fault = Fault.illegal_formation
            for slot in range(squad_size):
                if words[players[slot]] == 0:
                    fault = Fault.unknown_player
        elif captain == vice_captain or max(captain, vice_captain) >= squad_size:
            fault = Fault.illegal_armband
        elif (1 << captain | 1 << vice_captain) >> eleven_size << eleven_size & ~absent:
            # FPL lists finished picks as substituted, so an absent captain can be on the bench.
            fault = Fault.illegal_armband
        if fault != Fault.none:
            faults[row] = fault.value
            continue

        counted = (1 << eleven_size) - 1
        absent &= counted
        waiting = played & ~counted
        while absent and waiting:
            out = FIRST_SLOT[absent]
            absent &= absent - 1
            candidates = waiting
            while candidates:
                on = FIRST_SLOT[candidates]
                candidates &= candidates - 1
                changed = eleven - words[players[out]] + words[players[on]]
                if legal[changed & ROLES] & LEGAL_ELEVEN:
                    eleven = changed
                    waiting ^= 1 << on
                    counted ^= 1 << on | 1 << out
                    if len(working):
                        working[row, 1, out] = on
                    break

        chip = record["chip"] * current
        if chip == BENCH_BOOST:
            eleven, counted = squad, (1 << squad_size) - 1
        leader = vice_captain if words[players[captain]] >> NO_MINUTES & 1 else captain
        word = words[players[leader]]
        extra = (sheet.triple_captain if chip == TRIPLE_CAPTAIN else sheet.captain) - 1
        extra *= 1 - (word >> NO_MINUTES & 1)
        points = (eleven >> POINTS) + extra * (word >> POINTS)

        all_points[row] = points
        net_points[row] = points - record["hit"] * current * POINT_SCALE
        bench_points[row] = (squad >> POINTS) - (eleven >> POINTS)
        transfers[row] = record["transfers"] * current
        if len(working):
            for slot in range(squad_size):
                working[row, 0, slot] = (counted >> slot & 1) + extra * (slot == leader)
