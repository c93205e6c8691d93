"""`move`."""

from typing import Annotated

import typer

from matchday.cli.output import note
from matchday.cli.running import DataDirOption, servers

app = typer.Typer()

VARIABLES = {"core": "MATCHDAY_DATABASE_URL", "season": "MATCHDAY_SEASON_URL"}


@app.command()
def move(
    database: Annotated[str, typer.Argument(help="core, season, shard_0, shard_1 and so on.")],
    url: Annotated[
        str, typer.Argument(envvar="MATCHDAY_MOVE_TO", help="Of a missing or empty database.")
    ],
    data_dir: DataDirOption = None,
) -> None:
    """Move a database to another server. The old copy stays, read-only."""
    import asyncio

    from matchday.infra import moving

    with servers(data_dir) as settings:
        copied = asyncio.run(moving.move(settings, database, url))
    for name, rows in copied.items():
        note(f"Moved {name}, with {rows:,} rows.")
    place = VARIABLES.get(database, f"the place of {database} in MATCHDAY_SHARD_URLS")
    note(f"Now put the new URL in {place}, and restart every Matchday process.")
