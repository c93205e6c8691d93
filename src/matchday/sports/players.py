"""A match's players with their roles and credits: from an operator's table, or guessed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import msgspec

from matchday.engine.errors import Invalid
from matchday.engine.scoring import Name
from matchday.engine.units import CREDIT_SCALE
from matchday.sports.cells import keyword
from matchday.sports.cricsheet import CricketMatch
from matchday.sports.events import stat_lines
from matchday.sports.tables import Table, read_table

ALIASES = {
    "id": "player_id",
    "match": "match_id",
    "player": "name",
    "player_name": "name",
    "team": "side",
    "position": "role",
    "credit": "credits",
}
COLUMNS = ("player_id", "name", "side", "role", "credits")
RATES = ("selected_pct", "captain_pct", "vice_captain_pct")
ROLE_SPELLINGS = {
    "WK": ("WICKETKEEPER", "KEEPER", "WICKETKEEPERBATTER", "WICKETKEEPERBATSMAN"),
    "BAT": ("BATTER", "BATSMAN"),
    "AR": ("ALLROUNDER", "ALL"),
    "BOWL": ("BOWLER",),
}
ROLES = {word: role for role, words in ROLE_SPELLINGS.items() for word in (role, *words)}

# With this shape on each side, legal teams exist in every mix of the two.
GUESSED_BOWLERS = 4
GUESSED_ALL_ROUNDERS = 2
# In each role, from the busiest player down. Eleven average players cost about 97 of 100 credits.
GUESSED_CREDITS = (95, 90, 85, 80)


class PlayerRow(msgspec.Struct, frozen=True):
    id: Name
    name: Name
    side: Name
    role: Name
    credits: int  # In tenths.
    # The share of users who picked the player, and who gave them each armband.
    selected_pct: float | None = None
    captain_pct: float | None = None
    vice_captain_pct: float | None = None


def read_players(path: Path | str, match_key: str) -> list[PlayerRow]:
    """Read the rows for this match, or every row when the table has no `match_id`."""
    table = _rows_for(path, match_key, COLUMNS)
    players: dict[str, PlayerRow] = {}
    for index, player in enumerate(players_in(table)):
        if players.setdefault(player.id, player) != player:
            raise table.error(index, f"player {player.id} is listed again, with other values")
    return list(players.values())


def players_table(path: Path | str, required: Sequence[str] = COLUMNS) -> Table:
    table = read_table(path, required, ALIASES)
    if not len(table):
        raise Invalid("no_players", f"{path} has a header and no players.")
    return table


def players_in(table: Table) -> list[PlayerRow]:
    """One for each row. A side is spelled throughout as it first is."""
    prices = table.scaled("credits", CREDIT_SCALE)
    if min(prices) < 0:
        raise table.error(prices.index(min(prices)), "credits cannot be negative")
    spellings: dict[str, str] = {}
    rows = zip(
        table.ids("player_id"),
        table.names("name"),
        [spellings.setdefault(keyword(side), side) for side in table.names("side")],
        _roles(table),
        prices,
        *(_rates(table, column) for column in RATES),
        strict=True,
    )
    return [table.record(index, PlayerRow, *row) for index, row in enumerate(rows)]


def read_roles(path: Path | str, match_key: str) -> dict[str, str]:
    """Read only what scoring needs, so that a table of ids and roles is enough."""
    table = _rows_for(path, match_key, ["player_id", "role"])
    roles: dict[str, str] = {}
    rows = zip(table.ids("player_id"), _roles(table), strict=True)
    for index, (player, role) in enumerate(rows):
        if roles.setdefault(player, role) != role:
            raise table.error(index, f"player {player} is both {roles[player]} and {role}")
    return roles


def _rows_for(path: Path | str, match_key: str, required: Sequence[str]) -> Table:
    table = players_table(path, required)
    if not table.has("match_id"):
        return table
    keys = table.ids("match_id")
    if match_key not in keys:
        raise Invalid(
            "no_players",
            f"{path} has no row whose match_id is {match_key}. Name the match's file after its "
            "id, or take the match_id column out.",
        )
    return table.select(index for index, key in enumerate(keys) if key == match_key)


def _roles(table: Table) -> list[str]:
    """Cricket's roles in their short form. Another sport's are left as they are written."""
    return [ROLES.get(keyword(role).upper(), role) for role in table.names("role")]


def _rates(table: Table, column: str) -> list[float | None]:
    if not table.has(column):
        return [None] * len(table)
    rates = table.decimals(column, blank=Decimal(0))
    for index, rate in enumerate(rates):
        if not 0 <= rate <= 100:
            raise table.error(index, f"{column} must be from 0 to 100, not {rate}")
    cells = table.texts(column)
    # A workbook keeps 61.2% as 0.612. In any match, somebody has more than 1% of the picks.
    if max(rates) <= 1 and "%" not in "".join(cells):
        rates = [rate * 100 for rate in rates]
    return [float(rate) if cell else None for cell, rate in zip(cells, rates, strict=True)]


def infer_players(match: CricketMatch) -> list[PlayerRow]:
    """Guess roles and credits from the batting order and from what happened. For demos only."""
    did: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for line in stat_lines(item.event for item in match.events if item.event):
        did[line.player].update(line.stats)
    guesses: dict[str, tuple[str, int]] = {}
    for side in match.sides:
        order = [person.id for person in match.people if person.side == side]
        for role, players in _guess_roles(order, did).items():
            for place, player in enumerate(players):
                guesses[player] = role, GUESSED_CREDITS[min(place, len(GUESSED_CREDITS) - 1)]
    return [PlayerRow(p.id, p.name, p.side, *guesses[p.id]) for p in match.people]


def _guess_roles(order: list[str], did: dict[str, Counter[str]]) -> dict[str, list[str]]:
    """A team list is in batting order, so of those who bowl most, the first are all-rounders."""
    busiest = sorted(order, key=lambda p: (-did[p]["balls_bowled"], -order.index(p)))
    attack = sorted(busiest[: GUESSED_BOWLERS + GUESSED_ALL_ROUNDERS], key=order.index)
    batters = [player for player in order if player not in attack]
    keepers = sorted(batters, key=lambda p: (-did[p]["stumpings"], -did[p]["catches"]))[:1]
    return {
        "WK": keepers,
        "BAT": [player for player in batters if player not in keepers],
        "AR": attack[:GUESSED_ALL_ROUNDERS],
        "BOWL": sorted(attack[GUESSED_ALL_ROUNDERS:], key=busiest.index),
    }
