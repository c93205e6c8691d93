"""Managers' picks from outside: a JSON Lines file, or FPL's `entry/N/event/N/picks` reply."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from matchday.engine.errors import Invalid
from matchday.engine.scoring import Scoring
from matchday.engine.season.records import RECORD, pack_record
from matchday.engine.season.rules import Chip, Gameweek, SeasonRules
from matchday.engine.season.scores import score, scoresheet
from matchday.engine.season.squads import Listing, Market, Picks, check_picks
from matchday.sports.files import read_json_lines
from matchday.sports.football_stats import Appearance
from matchday.sports.fpl import Count, Id, decode_reply
from matchday.sports.fpl_live import player_weeks

MAX_MEGABYTES = 500


class PickedWeek(msgspec.Struct, frozen=True, gc=False):
    """A manager's gameweek, as a line of a picks file has it. Other keys are ignored."""

    manager: int | Annotated[str, msgspec.Meta(min_length=1)]
    gw: Gameweek
    picks: tuple[Id, ...]
    captain: Id
    vice_captain: Id
    chip: Chip | None = None
    transfers: Count = 0
    transfer_cost: Count = 0
    season: str | None = None


class Result(msgspec.Struct, frozen=True, gc=False):
    """In hundredths."""

    points: int
    bench_points: int
    net_points: int


class _Pick(msgspec.Struct):
    element: Id
    position: int
    is_captain: bool
    is_vice_captain: bool


class _Substitution(msgspec.Struct):
    element_in: Id
    element_out: Id


class _History(msgspec.Struct):
    event: Gameweek
    event_transfers: Count
    event_transfers_cost: Count


class _EntryPicks(msgspec.Struct):
    picks: list[_Pick]
    entry_history: _History
    active_chip: Chip | None = None
    automatic_subs: list[_Substitution] = []


def parse_entry_picks(content: bytes | str, manager: int | str) -> PickedWeek:
    """Read a manager's picks. A finished gameweek's come substituted, and that is undone."""
    reply = decode_reply(content, _EntryPicks, "picks")
    captains = [pick.element for pick in reply.picks if pick.is_captain]
    deputies = [pick.element for pick in reply.picks if pick.is_vice_captain]
    if len(captains) != 1 or len(deputies) != 1:
        raise Invalid("feed_malformed", "The picks reply needs one captain and one vice-captain.")
    swapped = {swap.element_in: swap.element_out for swap in reply.automatic_subs}
    swapped |= {off: on for on, off in swapped.items()}
    in_order = sorted(reply.picks, key=lambda pick: pick.position)
    history = reply.entry_history
    return PickedWeek(
        manager=manager,
        gw=history.event,
        picks=tuple(swapped.get(pick.element, pick.element) for pick in in_order),
        captain=captains[0],
        vice_captain=deputies[0],
        chip=reply.active_chip,
        transfers=history.event_transfers,
        transfer_cost=history.event_transfers_cost,
    )


def read_picks(path: Path | str) -> dict[int, PickedWeek]:
    """Read a picks file, by line number."""
    keys = "manager, gw, picks, captain and vice_captain"
    weeks = read_json_lines(path, MAX_MEGABYTES, PickedWeek, "picks_malformed", keys)
    if len(seasons := {week.season for week in weeks.values()} - {None}) > 1:
        raise Invalid(
            "seasons_mixed",
            f"{path} has picks from {len(seasons)} seasons. Players' ids change every season, "
            "so score each against its own stats.",
        )
    return weeks


def score_picks(
    rules: SeasonRules, scoring: Scoring, weeks: Sequence[PickedWeek], lines: Sequence[Appearance]
) -> list[Result | Invalid]:
    """Give each week its result, or the reason why it has none."""
    roles = {line.player: line.role for line in lines}
    market = {player: Listing(role, "", 0) for player, role in roles.items()}
    lines_of: dict[int | None, list[Appearance]] = {}
    for line in lines:
        lines_of.setdefault(line.gameweek, []).append(line)
    if None in lines_of:
        raise Invalid("table_column_missing", "The stats have no column gw or round.")
    rows_of: dict[int, list[int]] = {}
    for row, week in enumerate(weeks):
        rows_of.setdefault(week.gw, []).append(row)

    outcomes: dict[int, Result | Invalid] = {}
    for gameweek, rows in rows_of.items():
        if gameweek not in lines_of:
            missing = Invalid("unknown_gameweek", f"The stats have no gameweek {gameweek}.")
            outcomes |= dict.fromkeys(rows, missing)
            continue
        sheet = scoresheet(rules, gameweek, player_weeks(scoring, roles, lines_of[gameweek]))
        records = b"".join([_record(rules, weeks[row]) for row in rows])
        scores = score(sheet, np.frombuffer(records, RECORD))
        columns = (scores.points, scores.bench_points, scores.net_points)
        outcomes.update(zip(rows, map(Result, *(c.tolist() for c in columns)), strict=True))
        for place in np.flatnonzero(scores.faults):
            outcomes[rows[place]] = _name_fault(rules, market, weeks[rows[place]])
    return [outcomes[row] for row in range(len(weeks))]


def _record(rules: SeasonRules, week: PickedWeek) -> bytes:
    """Picks that no record can hold become a blank one, which the kernel flags."""
    players = week.picks
    if (
        len(players) != rules.squad.size
        or week.captain not in players
        or week.vice_captain not in players
    ):
        return bytes(RECORD.itemsize)
    picks = Picks(players, week.captain, week.vice_captain)
    return pack_record(picks, week.gw, week.chip, week.transfers, week.transfer_cost)


def _name_fault(rules: SeasonRules, market: Market, week: PickedWeek) -> Invalid:
    """The kernel says only what kind of fault it met. The full check names the player or role."""
    for player in week.picks:
        if player not in market:
            return Invalid("unknown_player", f"The stats have no row for player {player}.")
    try:
        check_picks(rules, market, Picks(week.picks, week.captain, week.vice_captain))
    except Invalid as fault:
        return fault
    return Invalid("corrupt_picks", "These picks cannot be scored.")
