"""Backups for millions of teams at once, judged by the one formation check."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from matchday.engine.field import Lineups, distinct_rows
from matchday.engine.formations import Formation, Pick, find_fault
from matchday.engine.kernel import kernel
from matchday.engine.lineups import ARMBANDS, MAX_PLAYERS

NOBODY = MAX_PLAYERS  # Pads a short list of backups. No player has this index.
TEAMS_AT_ONCE = 500_000  # Bounds the memory that trials take.
_STAYS = np.iinfo(np.uint16).max


class Legality:
    """Asks the formation check once for each mix of roles, sides and cost. There are few."""

    def __init__(self, formation: Formation, players: Sequence[Pick]) -> None:
        self._formation = formation
        self._players = players
        self._known: dict[bytes, bool] = {}
        roles, sides = {each.role for each in players}, {each.side for each in players}
        # A count fits a byte, so eight of them add up side by side in one word.
        counts = np.zeros((len(players), -(-(len(roles) + len(sides)) // 8) * 8), np.uint8)
        for row, player in zip(counts, players, strict=True):
            marks = [player.role == each for each in roles] + [player.side == s for s in sides]
            row[: len(marks)] = marks
        costs = np.array([each.credits for each in players], np.uint64)
        self._traits = np.column_stack([costs, counts.view(np.uint64)])

    def of(self, teams: Lineups) -> NDArray[np.bool_]:
        mixes, mix_of = distinct_rows(_add_up(teams, self._traits).view(np.uint8))
        examples = np.empty(len(mixes), np.int64)
        examples[mix_of] = np.arange(len(teams))
        keys = mixes.view(f"V{mixes.shape[1]}").ravel().tolist()
        for key, example in zip(keys, examples.tolist(), strict=True):
            if key not in self._known:
                picks = [self._players[index] for index in teams[example].tolist()]
                self._known[key] = find_fault(self._formation, picks) is None
        return np.array([self._known[key] for key in keys], np.bool_)[mix_of]


def bring_in_backups(
    formation: Formation,
    players: Sequence[Pick],
    lineups: Lineups,
    backups: Lineups,
    announced: Sequence[bool | None],
) -> Lineups:
    """Replace players left off the team sheet with the first backups that keep each team legal.

    The captain is replaced first, then the vice-captain, then the others, dearest first. A backup
    takes the place in the lineup, and so the armband, of the player it replaces. `announced` is
    None for a player whose side has no sheet: they neither go out nor come in.
    """
    may_enter = np.zeros(NOBODY + 1, np.bool_)
    may_enter[: len(players)] = [each is True for each in announced]
    turn_of = np.full(len(players), _STAYS, np.uint16)
    left_out = [index for index, each in enumerate(announced) if each is False]
    left_out.sort(key=lambda index: -players[index].credits)
    turn_of[left_out] = ARMBANDS + np.arange(len(left_out))

    legality, result = Legality(formation, players), lineups.copy()
    for start in range(0, len(lineups), TEAMS_AT_ONCE):
        own = slice(start, start + TEAMS_AT_ONCE)
        _replace(legality, result[own], backups[own], may_enter[backups[own]], turn_of)
    return result


def _replace(
    legality: Legality,
    teams: Lineups,
    backups: Lineups,
    waiting: NDArray[np.bool_],
    turn_of: NDArray[np.uint16],
) -> None:
    """In each round, every team that has a player to replace tries its backups on the next one."""
    changed = np.zeros(len(teams), np.bool_)
    rows = np.flatnonzero(waiting.any(axis=1))
    turns = turn_of[teams[rows]]
    for place in range(ARMBANDS):
        turns[turns[:, place] != _STAYS, place] = place
    while len(rows):
        places = turns.argmin(axis=1)
        is_due = turns[np.arange(len(rows)), places] != _STAYS
        rows, turns, places = rows[is_due], turns[is_due], places[is_due]
        turns[np.arange(len(rows)), places] = _STAYS
        is_open = np.ones(len(rows), np.bool_)
        for slot in range(backups.shape[1]):
            trying = np.flatnonzero(is_open & waiting[rows, slot])
            trials = teams.take(rows[trying], axis=0)
            trials[np.arange(len(trying)), places[trying]] = backups[rows[trying], slot]
            fits = trying[legality.of(trials)]
            done = rows[fits]
            teams[done, places[fits]] = backups[done, slot]
            waiting[done, slot] = is_open[fits] = False
            changed[done] = True
    teams[changed, ARMBANDS:] = np.sort(teams[changed, ARMBANDS:], axis=1)


@kernel
def _add_up(teams: Lineups, traits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    sums = np.zeros((len(teams), traits.shape[1]), np.uint64)
    for row in range(len(teams)):
        for place in range(teams.shape[1]):
            for word in range(traits.shape[1]):
                sums[row, word] += traits[teams[row, place], word]
    return sums
