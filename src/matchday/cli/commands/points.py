"""`matchday points`: players' points from a match or stats file, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from matchday.cli.output import Format, FormatOption, note, print_rows

app = typer.Typer()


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
    from matchday.library import score_file

    scored = score_file(file, rules, players)
    for sentence in scored.notes:
        note(sentence)
    if scored.sport == "football":
        columns = ["player_id", "fixture", "points"]
    elif style is Format.table:
        columns = ["player_id", "name", "side", "role", "points"]
    else:
        columns = ["player_id", "points"]
    parts = scored.rule_names if breakdown else []
    rows = (
        [*(getattr(player, name) for name in columns), *(player.breakdown.get(p, 0) for p in parts)]
        for player in scored.players
    )
    print_rows([*columns, *(f"{p}_rule" if p in columns else p for p in parts)], rows, style)
