"""An operator's table of a provider's player ids beside our own."""

import re
from pathlib import Path

from matchday.engine.errors import Invalid
from matchday.sports.tables import Table, read_table

NOBODY = "nobody"  # A word, since a blank cell is more often one that was overlooked.


def read_mappings(path: Path | str) -> dict[str, str | None]:
    table = read_table(path, ["provider_player_id", "player_id"])
    if not len(table):
        raise Invalid("no_players", f"{path} has a header and no players.")
    mappings: dict[str, str | None] = {}
    rows = zip(_ids(table, "provider_player_id"), _ids(table, "player_id"), strict=True)
    for index, (theirs, cell) in enumerate(rows):
        ours = None if cell.lower() == NOBODY else cell
        if mappings.setdefault(theirs, ours) != ours:
            raise table.error(index, f"{theirs} is listed again, as another player")
    return mappings


def _ids(table: Table, column: str) -> list[str]:
    """A table that has been through a data frame writes the id 34102 as 34102.0."""
    return [re.sub(r"^(\d+)\.0$", r"\1", cell) for cell in table.filled_texts(column)]
