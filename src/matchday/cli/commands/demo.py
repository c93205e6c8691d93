"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from matchday.cli.output import Format, FormatOption
from matchday.cli.running import DataDirOption
from matchday.engine.errors import Invalid

app = typer.Typer()

ENTRIES = 100_000
MANAGERS = 5_000


@app.command()
def demo(
    match: Annotated[
        Path | None, typer.Argument(help="A Cricsheet match. Without one, a match is simulated.")
    ] = None,
    players: Annotated[
        Path | None, typer.Option(help="Roles, credits and selection rates.")
    ] = None,
    rules: Annotated[str | None, typer.Option(help="A rule set, for a Cricsheet match.")] = None,
    entries: Annotated[
        int | None, typer.Option(min=1, max=10_000_000, show_default=str(ENTRIES))
    ] = None,
    season: Annotated[
        bool, typer.Option("--season", help="Play some gameweeks of a football season instead.")
    ] = False,
    managers: Annotated[
        int | None, typer.Option(min=1, max=10_000_000, show_default=str(MANAGERS))
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    headless: Annotated[
        bool, typer.Option("--headless", help="Go at full speed, unwatched.")
    ] = False,
    style: FormatOption = Format.table,
    data_dir: DataDirOption = None,
) -> None:
    """Play a match or a short season through the real system, from picks to payouts."""
    if season and (match or players or rules or entries):
        raise Invalid("not_for_season", "A match file and its options do not go with --season.")
    if managers and not season:
        raise Invalid("no_season", "--managers goes with --season.")
    if season:
        from matchday.cli.season_demo import demo_season

        demo_season(managers or MANAGERS, seed, style, data_dir, headless=headless)
    else:
        from matchday.cli.match_demo import demo_match

        count = entries or ENTRIES
        demo_match(match, players, rules, count, seed, style, data_dir, headless=headless)
