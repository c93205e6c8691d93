"""`matchday points`: players' points from a match or stats file, with no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from matchday.cli.output import Cell, Format, FormatOption, note, print_rows
from matchday.engine.errors import Invalid
from matchday.engine.units import POINT_SCALE, from_scaled

if TYPE_CHECKING:
    from matchday.engine.scoring import PlayerPoints, Scoring

app = typer.Typer()

# The columns that say whose points they are, and each row's cells for them with its points.
Scored = tuple[list[str], list[tuple[list[Cell], "PlayerPoints"]]]


@app.command()
def points(
    file: Annotated[Path, typer.Argument(help="A Cricsheet match, or a table of football stats.")],
    rules: Annotated[str, typer.Option(help="A shipped rule set's name, or a TOML file.")],
    players: Annotated[
        Path | None, typer.Option(help="A table with each cricketer's player_id and role.")
    ] = None,
    breakdown: Annotated[
        bool, typer.Option("--breakdown", help="Add a column for each rule.")
    ] = False,
    style: FormatOption = Format.table,
) -> None:
    """Score the players in a cricket match or a football stats file."""
    from matchday.sports.rule_sets import load_rule_set

    rule_set = load_rule_set(rules)
    is_match = file.suffix.lower() == ".json"
    if rule_set.sport == "cricket":
        columns, scored = _cricket(file, rule_set.scoring, players, style)
    elif rule_set.sport == "football" and not is_match:
        if players is not None:
            note("Ignoring --players: a football stats file has its own roles.")
        columns, scored = _football(file, rule_set.scoring)
    else:
        raise Invalid(
            "wrong_sport",
            f"{rule_set.name} is for {rule_set.sport}. This command scores Cricsheet's JSON with "
            "a cricket rule set, or a table of stats with a football one.",
        )

    parts = [*dict.fromkeys(rule.name for rule in rule_set.scoring.rules)] if breakdown else []
    rows = (
        [
            *cells,
            from_scaled(earned.total, POINT_SCALE),
            *[from_scaled(earned.breakdown.get(part, 0), POINT_SCALE) for part in parts],
        ]
        for cells, earned in scored
    )
    columns.append("points")
    print_rows([*columns, *(f"{p}_rule" if p in columns else p for p in parts)], rows, style)


def _cricket(file: Path, scoring: "Scoring", players: Path | None, style: Format) -> Scored:
    from matchday.engine.scoring import rules_needing_roles, score_players
    from matchday.sports.cricsheet import read_match
    from matchday.sports.events import Result, stat_lines
    from matchday.sports.players import read_roles

    match = read_match(file)
    roles = read_roles(players, match.key) if players else {}
    events = [item.event for item in match.events if item.event]
    earned = score_players(scoring, stat_lines(events), roles)

    unknown = [person for person in match.people if person.id not in roles]
    if unknown and (skipped := ", ".join(rules_needing_roles(scoring))):
        if players is None:
            note(f"Without roles, these rules were not applied: {skipped}. Give --players.")
        else:
            who = ", ".join(f"{person.name} ({person.id})" for person in unknown)
            note(
                f"{players} has no role for {who}. These rules were not applied to them: {skipped}."
            )
    if Result(no_result=True) in events:
        note("The match had no result, so its contests would be refunded.")

    people = sorted(match.people, key=lambda person: -earned[person.id].total)
    if style is not Format.table:
        return ["player_id"], [([person.id], earned[person.id]) for person in people]
    return ["player_id", "name", "side", "role"], [
        ([person.id, person.name, person.side, roles.get(person.id)], earned[person.id])
        for person in people
    ]


def _football(file: Path, scoring: "Scoring") -> Scored:
    from matchday.sports.football_stats import fixture_points, read_stats

    lines = read_stats(file, scoring)
    if awaited := {line.fixture for line in lines if line.provisional_bonus}:
        note(f"The bonus is provisional, from BPS, in {len(awaited)} of the fixtures.")
    return ["player_id", "fixture"], [
        ([line.player, line.fixture], earned)
        for line, earned in zip(lines, fixture_points(scoring, lines), strict=True)
    ]
