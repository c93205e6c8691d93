"""What footballers did in each fixture: read from a stats file, and turned into points."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import msgspec

from matchday.engine.errors import Invalid
from matchday.engine.scoring import PlayerPoints, Scoring, StatLine, score_players
from matchday.sports.tables import Table, read_table

# FPL's names. Each can be told apart by fixture, in its API as in its files.
STATS = (
    "minutes",
    "goals_scored",
    "assists",
    "clean_sheets",
    "goals_conceded",
    "own_goals",
    "penalties_saved",
    "penalties_missed",
    "yellow_cards",
    "red_cards",
    "saves",
    "bonus",
    "bps",
    "defensive_contribution",
)
CARDS = ("yellow_cards", "red_cards")
TOP_BONUS = 3

ROLE_OF_TYPE = {1: "GK", 2: "DEF", 3: "MID", 4: "FWD"}
ASSISTANT_MANAGER_TYPE = 5  # A chip of 2024-25, which Matchday does not play.

_ROLE_OF_CELL: dict[str, str | None] = {
    **{f"{number}{tail}": role for number, role in ROLE_OF_TYPE.items() for tail in ("", ".0")},
    **{role: role for role in ROLE_OF_TYPE.values()},
    "GKP": "GK",
    **dict.fromkeys(["AM", f"{ASSISTANT_MANAGER_TYPE}", f"{ASSISTANT_MANAGER_TYPE}.0"]),
}
_ALIASES = {
    "player_id": "element",
    "position": "element_type",
    "role": "element_type",
    "round": "gw",
    "gameweek": "gw",
}


class Appearance(msgspec.Struct, frozen=True, gc=False):
    """A player's line for one fixture of his club, whether or not he got on."""

    player: int
    fixture: int
    gameweek: int | None  # None where a file does not say.
    role: str
    stats: dict[str, int]
    provisional_bonus: bool = False  # `stats["bonus"]` was worked out from BPS.

    @property
    def carded(self) -> bool:
        return any(self.stats.get(card) for card in CARDS)

    @property
    def played(self) -> bool:
        return self.stats["minutes"] > 0 or self.carded


def read_stats(path: Path | str, scoring: Scoring | None = None) -> list[Appearance]:
    """Read a row per player and fixture, in file order, leaving out assistant managers.

    With `scoring`, the file must have every column that its rules read, of whatever name.
    A fixture whose bonus is absent or blank gets a provisional one from `bps`.
    """
    wanted = _stats_read_by(scoring) if scoring else []
    required = ["element", "fixture", "element_type", "minutes", *wanted]
    table = read_table(
        path, [name for name in dict.fromkeys(required) if name != "bonus"], _ALIASES
    )
    roles = _roles(table)
    table = table.select(index for index, role in enumerate(roles) if role)
    if not len(table):
        raise Invalid("table_empty", f"{table.source} has no players' rows.")
    names = [name for name in dict.fromkeys([*STATS, *wanted]) if table.has(name)]
    names = [name for name in names if name != "bonus"]
    columns = [_counts(table, name) if name in STATS else table.integers(name) for name in names]
    gameweeks: Sequence[int | None] = (
        _counts(table, "gw") if table.has("gw") else [None] * len(table)
    )
    lines = [
        Appearance(player, fixture, gameweek, role, dict(zip(names, values, strict=True)))
        for player, fixture, gameweek, role, values in zip(
            _counts(table, "element"),
            _counts(table, "fixture"),
            gameweeks,
            filter(None, roles),
            zip(*columns, strict=True),
            strict=True,
        )
    ]
    awaited = _read_bonus(table, lines)
    return with_provisional_bonus(_without_repeats(table, lines), awaited)


def with_provisional_bonus(
    lines: Sequence[Appearance], fixtures: Collection[int]
) -> list[Appearance]:
    """In these fixtures, give each who played 3 less the number with a strictly higher BPS."""
    rivals: dict[int, list[int]] = {fixture: [] for fixture in fixtures}
    for line in lines:
        if line.fixture in rivals and line.played:
            rivals[line.fixture].append(line.stats["bps"])

    def awarded(line: Appearance) -> Appearance:
        ahead = sum(bps > line.stats["bps"] for bps in rivals[line.fixture])
        stats = line.stats | {"bonus": max(0, TOP_BONUS - ahead) if line.played else 0}
        return msgspec.structs.replace(line, stats=stats, provisional_bonus=True)

    return [awarded(line) if line.fixture in rivals else line for line in lines]


def fixture_points(scoring: Scoring, lines: Sequence[Appearance]) -> list[PlayerPoints]:
    """Score each line by itself, in order. Lines that are alike share one result."""
    names = _stats_read_by(scoring)
    try:
        kinds = [(line.role, *map(line.stats.__getitem__, names)) for line in lines]
    except KeyError as error:
        raise Invalid(
            "stat_missing", f"The rule set scores {error.args[0]}, and these stats have none."
        ) from None
    # Most lines are those of players who stayed on the bench, so few are distinct.
    distinct = dict(zip(kinds, lines, strict=True))
    key = {kind: f"{line.player} (fixture {line.fixture})" for kind, line in distinct.items()}
    points = score_players(
        scoring,
        (StatLine(key[kind], line.stats) for kind, line in distinct.items()),
        {key[kind]: line.role for kind, line in distinct.items()},
    )
    return [points[key[kind]] for kind in kinds]


def _stats_read_by(scoring: Scoring) -> list[str]:
    return list(dict.fromkeys(name for rule in scoring.rules for name in rule.named_stats))


def _roles(table: Table) -> list[str | None]:
    cells = table.filled_texts("element_type")
    for cell in dict.fromkeys(cells):
        if cell.upper() not in _ROLE_OF_CELL:
            cause = f"the position is {cell[:60]!r}, not GK, DEF, MID, FWD or 1 to 4"
            raise table.error(cells.index(cell), cause, "unknown_role")
    return [_ROLE_OF_CELL[cell.upper()] for cell in cells]


def _counts(table: Table, column: str, blank: int | None = None) -> list[int]:
    values = table.integers(column, blank)
    if column != "bps" and (lowest := min(values)) < 0:
        raise table.error(values.index(lowest), f"{column} cannot be negative, and is {lowest}")
    return values


def _read_bonus(table: Table, lines: Sequence[Appearance]) -> set[int]:
    """Add the official bonus to the lines, and name the fixtures that still await theirs."""
    if not table.has("bonus"):
        return {line.fixture for line in lines} if table.has("bps") else set()
    cells = table.texts("bonus")
    official = {line.fixture for line, cell in zip(lines, cells, strict=True) if cell}
    for index, (line, bonus) in enumerate(zip(lines, _counts(table, "bonus", 0), strict=True)):
        if not cells[index] and (line.fixture in official or not table.has("bps")):
            raise table.error(
                index, "bonus is blank. Fill it in, or leave the whole fixture's blank and give bps"
            )
        line.stats["bonus"] = bonus
    return {line.fixture for line in lines} - official


def _without_repeats(table: Table, lines: Iterable[Appearance]) -> list[Appearance]:
    """Drop copies of a row, and the empty row that a postponed fixture leaves in its old week."""
    kept: dict[tuple[int, int], Appearance] = {}
    roles: dict[int, str] = {}
    for index, line in enumerate(lines):
        if (role := roles.setdefault(line.player, line.role)) != line.role:
            cause = f"player {line.player} is a {line.role} here and a {role} above"
            raise table.error(index, f"{cause}. Keep to one season a file", "role_changed")
        earlier = kept.setdefault((line.player, line.fixture), line)
        if earlier is line or earlier == line:
            continue
        if earlier.gameweek == line.gameweek or (earlier.played and line.played):
            cause = f"player {line.player} has another, different row for fixture {line.fixture}"
            raise table.error(index, cause, "row_repeated")
        kept[line.player, line.fixture] = line if line.played else earlier
    return list(kept.values())
