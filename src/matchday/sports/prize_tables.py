"""Prize tables in files: what `matchday prizes` prints, or an operator's JSON. In major units."""

from decimal import Decimal
from pathlib import Path

import msgspec

from matchday.engine.errors import Invalid
from matchday.engine.prizes import Tier, check_table, pool_of
from matchday.engine.units import MONEY_SCALE, to_scaled
from matchday.sports.files import explain, read_text
from matchday.sports.tables import read_table

MAX_JSON_MEGABYTES = 20
COLUMNS = ("from_rank", "to_rank", "prize")


class _PrintedTier(msgspec.Struct):
    from_rank: int
    to_rank: int
    prize: Decimal


class _Finish(msgspec.Struct, rename="camel"):
    min_finish: int
    max_finish: int
    cash: Decimal


class _Contest(msgspec.Struct):
    # DraftKings' tiers, rows of [from, to, prize], or a prize for each place.
    prizes: list[_Finish | tuple[int, int, Decimal]] | dict[int, Decimal]
    prize_pool: Decimal | None = msgspec.field(name="prizePool", default=None)
    stated_pool: Decimal | None = None
    spots: int | None = msgspec.field(name="maxEntries", default=None)


def read_prize_table(path: Path | str) -> list[Tier]:
    """Read and check a table. One that states no pool has the sum of its prizes as its pool."""
    if Path(path).suffix.lower() == ".json":
        contest = _read_json(path)
        tiers = _tiers_of(contest, path)
        stated = [pool for pool in (contest.prize_pool, contest.stated_pool) if pool is not None]
        pools = [to_scaled(pool, MONEY_SCALE, f"The pool in {path}") for pool in stated]
        spots = contest.spots
    else:
        tiers, pools, spots = _read_rows(path), [], None
    if not tiers:
        raise Invalid("prize_table_empty", f"{path} lists no prizes.")
    tiers.sort(key=lambda tier: tier.from_rank)
    try:
        for pool in pools or [pool_of(tiers)]:
            check_table(tiers, pool, spots)
    except Invalid as error:
        raise Invalid(error.code, f"{path}: {error.detail}") from None
    return tiers


def _read_rows(path: Path | str) -> list[Tier]:
    table = read_table(path, required=COLUMNS, aliases={"from": "from_rank", "to": "to_rank"})
    columns = table.integers("from_rank"), table.integers("to_rank")
    return list(map(Tier, *columns, table.scaled("prize", MONEY_SCALE)))


def _read_json(path: Path | str) -> _Contest:
    decoder = msgspec.json.Decoder(_Contest | list[_PrintedTier], strict=False)
    text = read_text(path, MAX_JSON_MEGABYTES)
    try:
        found: _Contest | list[_PrintedTier] = decoder.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        cause = explain(error, text)
        raise Invalid("prize_table_malformed", f"{path} is not a prize table: {cause}.") from None
    if isinstance(found, _Contest):
        return found
    return _Contest([msgspec.structs.astuple(tier) for tier in found])


def _tiers_of(contest: _Contest, path: Path | str) -> list[Tier]:
    if isinstance(contest.prizes, dict):
        rows = [(place, place, prize) for place, prize in contest.prizes.items()]
    else:
        rows = [
            row if isinstance(row, tuple) else msgspec.structs.astuple(row)
            for row in contest.prizes
        ]
    return [
        Tier(first, last, to_scaled(prize, MONEY_SCALE, f"The prize for rank {first} in {path}"))
        for first, last, prize in rows
    ]
