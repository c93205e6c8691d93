"""An operator's table of a provider's player ids beside our own."""

from pathlib import Path

from matchday.engine.errors import Invalid
from matchday.sports.cells import keyword
from matchday.sports.tables import read_table

NOBODY = "nobody"  # A word, since a blank cell is more often one that was overlooked.


def read_mappings(path: Path | str) -> dict[str, str | None]:
    table = read_table(path, ["provider_player_id", "player_id"])
    if not len(table):
        raise Invalid("no_players", f"{path} has a header and no players.")
    mappings: dict[str, str | None] = {}
    rows = zip(table.ids("provider_player_id"), table.ids("player_id"), strict=True)
    for index, (theirs, cell) in enumerate(rows):
        ours = None if keyword(cell) == NOBODY else cell
        if mappings.setdefault(theirs, ours) != ours:
            raise table.error(index, f"{theirs} is listed again, as another player")
    return mappings
