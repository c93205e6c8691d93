"""What a manager can ask for, and the squad that he is shown in return. Prices are in tenths."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from matchday.engine.season import transfers
from matchday.engine.season.rules import MAX_SQUAD_SIZE, Chip, Gameweek
from matchday.engine.season.squads import Picks
from matchday.engine.season.transfers import Move, Week
from matchday.season.catalog import Catalog

PerPlayer = Annotated[tuple[int, ...], Meta(max_length=2 * MAX_SQUAD_SIZE)]


class _Action(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    gameweek: Gameweek  # The one that the manager means, so a late request cannot hit the next.


class Enter(_Action, frozen=True, kw_only=True):
    name: Annotated[str, Meta(max_length=200)]
    players: PerPlayer  # The eleven, then the bench in order.
    prices: PerPlayer  # As they were shown, in the same order.
    captain: int
    vice_captain: int


class MakeTransfers(_Action, frozen=True, kw_only=True):
    version: int  # Of the squad that the manager saw.
    moves: Annotated[tuple[Move, ...], Meta(max_length=2 * MAX_SQUAD_SIZE)]
    chip: Chip | None = None  # Played together with the transfers, or not at all.


class SetPicks(_Action, frozen=True, kw_only=True):
    version: int
    players: PerPlayer
    captain: int
    vice_captain: int


class SetChip(_Action, frozen=True, kw_only=True):
    version: int
    chip: Chip | None  # None takes back a bench boost or triple captain.


Change = MakeTransfers | SetPicks | SetChip
Action = Enter | Change


class Owned(msgspec.Struct, frozen=True):
    player: int
    purchase_price: int
    selling_price: int


class Squad(msgspec.Struct, frozen=True):
    manager: int
    gameweek: int
    deadline: datetime
    version: int
    players: list[Owned]  # The eleven, then the bench in order.
    captain: int
    vice_captain: int
    bank: int
    free_transfers: int | None  # Those left. None while there is no limit.
    transfers: int
    hit: int  # In whole points.
    chip: Chip | None
    chips_available: list[Chip]


def first_week(catalog: Catalog, action: Enter) -> Week:
    picks = Picks(action.players, action.captain, action.vice_captain)
    return transfers.enter(catalog.rules, catalog.market, action.gameweek, picks, action.prices)


def changed_week(catalog: Catalog, history: Sequence[Week], action: Change) -> Week:
    rules, market = catalog.rules, catalog.market
    week = transfers.open_week(rules, history, action.gameweek, action.version)
    if isinstance(action, SetPicks):
        picks = Picks(action.players, action.captain, action.vice_captain)
        return transfers.set_picks(rules, market, week, picks)
    if action.chip:
        week = transfers.play_chip(rules, history, week, action.chip)
    if isinstance(action, MakeTransfers):
        return transfers.transfer(rules, market, week, action.moves)
    return week if action.chip else transfers.cancel_chip(week)


def show_squad(catalog: Catalog, manager: int, history: Sequence[Week], week: Week) -> Squad:
    rules, market, paid = catalog.rules, catalog.market, week.paid
    return Squad(
        manager=manager,
        gameweek=week.gameweek,
        deadline=catalog.gameweek(week.gameweek).deadline,
        version=week.version,
        players=[
            Owned(
                each, paid[each], transfers.selling_price(rules, paid[each], market[each].credits)
            )
            for each in week.picks.players
        ],
        captain=week.picks.captain,
        vice_captain=week.picks.vice_captain,
        bank=week.bank,
        free_transfers=week.free_transfers_left,
        transfers=week.transfers,
        hit=week.hit,
        chip=week.chip,
        chips_available=[
            chip for chip in Chip if not transfers.find_chip_fault(rules, history, week, chip)
        ],
    )
