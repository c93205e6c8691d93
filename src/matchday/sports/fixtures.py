"""A tournament's fixtures, and the players and credits for each, from an operator's tables."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from matchday.engine.errors import Invalid, TooLarge
from matchday.engine.scoring import Name
from matchday.engine.units import CREDIT_SCALE
from matchday.sports import players as player_files
from matchday.sports.cells import tidy
from matchday.sports.files import explain, uploaded
from matchday.sports.players import PlayerRow
from matchday.sports.tables import Table, read_table
from matchday.sports.times import date_layouts, read_moment, zone_named

Row = TypeVar("Row")

MAX_FIXTURES = 1_000  # They are saved in one transaction.
ALIASES = {
    **dict.fromkeys(["id", "match", "key"], "match_id"),
    **dict.fromkeys(["start", "starts_at", "kickoff", "kickoff_time", "date"], "deadline"),
    **dict.fromkeys(["home_team", "team_1"], "home"),
    **dict.fromkeys(["away_team", "team_2"], "away"),
    "zone": "timezone",
}


class Fixture(msgspec.Struct, frozen=True):
    key: Name
    title: Name
    home: Name
    away: Name
    deadline: datetime
    players: list[PlayerRow] = []


def read_fixtures(path: Path, players_path: Path, timezone: str | None = None) -> list[Fixture]:
    """A player's row is for the match in its `match_id`, or else for every match of their side."""
    fixtures = _read_schedule(path, timezone)
    table = read_table(
        players_path, ["player_id", "name", "side", "role", "credits"], player_files.ALIASES
    )
    if not len(table):
        raise Invalid("no_players", f"{players_path} has a header and no players.")
    by_side = defaultdict(list)
    for fixture in fixtures.values():
        for side in (fixture.home, fixture.away):
            by_side[side.casefold()].append(fixture.key)
    keys = _ids(table, "match_id") if table.has("match_id") else [""] * len(table)
    listed: dict[str, dict[str, PlayerRow]] = defaultdict(dict)
    for index, (key, player) in enumerate(zip(keys, _players(table), strict=True)):
        own_matches = by_side[player.side.casefold()]
        if key in fixtures and key not in own_matches:
            sides = f"{fixtures[key].home} and {fixtures[key].away}"
            raise table.error(index, f"match {key} is between {sides}, not {player.side}")
        for each in [key] if key in fixtures else [] if key else own_matches:
            fixture = fixtures[each]
            side = (
                fixture.home if player.side.casefold() == fixture.home.casefold() else fixture.away
            )
            spelled = msgspec.structs.replace(player, side=side)
            if listed[each].setdefault(player.id, spelled) != spelled:
                raise table.error(index, f"player {player.id} is listed again, with other values")
    return [
        msgspec.structs.replace(fixture, players=list(listed[key].values()))
        for key, fixture in fixtures.items()
    ]


def read_uploaded_fixtures(fixtures: bytes, players: bytes, timezone: str | None) -> list[Fixture]:
    with uploaded(fixtures=fixtures, players=players) as (schedule, squads):
        return read_fixtures(schedule, squads, timezone)


def _read_schedule(path: Path, timezone: str | None) -> dict[str, Fixture]:
    table = read_table(path, ["match_id", "home", "away", "deadline"], ALIASES)
    if not len(table):
        raise Invalid("no_fixtures", f"{path} has a header and no fixtures.")
    if len(table) > MAX_FIXTURES:
        raise TooLarge("too_many_fixtures", f"{path} has over {MAX_FIXTURES} fixtures. Split it.")
    usual_zone = zone_named(timezone) if timezone else None
    times, zones, titles = (
        table.texts(column) if table.has(column) else [""] * len(table)
        for column in ("time", "timezone", "title")
    )
    starts = [" ".join(both).strip() for both in zip(_words(table, "deadline"), times, strict=True)]
    layouts = date_layouts(starts)
    sides = _words(table, "home"), _words(table, "away")
    rows = zip(_ids(table, "match_id"), *sides, starts, zones, titles, strict=True)
    fixtures: dict[str, Fixture] = {}
    for index, (key, home, away, start, zone, title) in enumerate(rows):
        try:
            deadline = read_moment(start, zone_named(zone) if zone else usual_zone, layouts)
        except Invalid as error:
            raise table.error(index, error.detail, error.code) from None
        title = tidy(title) or f"{home} v {away}"
        fixture = _checked(table, index, Fixture, key, title, home, away, deadline)
        if fixtures.setdefault(key, fixture) != fixture:
            raise table.error(index, f"match {key} is listed again, with other values")
    return fixtures


def _players(table: Table) -> list[PlayerRow]:
    rows = zip(
        _ids(table, "player_id"),
        *(_words(table, column) for column in ("name", "side", "role")),
        table.scaled("credits", CREDIT_SCALE),
        strict=True,
    )
    return [_checked(table, index, PlayerRow, *row) for index, row in enumerate(rows)]


def _checked(table: Table, index: int, shape: type[Row], *values: object) -> Row:
    names = (field.name for field in msgspec.structs.fields(shape))  # type: ignore[arg-type]
    try:
        return msgspec.convert(dict(zip(names, values, strict=False)), shape)
    except msgspec.ValidationError as error:
        raise table.error(index, explain(error)) from None


def _words(table: Table, column: str) -> list[str]:
    return list(map(tidy, table.filled_texts(column)))


def _ids(table: Table, column: str) -> list[str]:
    """A table that has been through a data frame writes the id 77 as 77.0."""
    return [
        cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell
        for cell in table.filled_texts(column)
    ]
