"""A manager's season, as a pure state machine.

A manager's history holds one `Week` for each gameweek in which he acted. `open_week` derives
where he stands in any gameweek from that history alone, so nothing has to run between gameweeks:
saved transfers build up, and a free hit reverts, by being worked out on the next read. An action
takes the open week and returns the one to store in its place, or raises and changes nothing.
"""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from matchday.engine.errors import Conflict, Invalid, NotFound
from matchday.engine.season.rules import Chip, ChipWindow, SeasonRules
from matchday.engine.season.squads import Market, Picks, check_picks, check_purchase, listings
from matchday.engine.units import CREDIT_SCALE, from_scaled, to_scaled

TRANSFER_CHIPS = (Chip.wildcard, Chip.free_hit)


class Move(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One transfer, with the prices in tenths that the manager was shown."""

    player_out: int
    player_in: int
    selling_price: int
    buying_price: int


class Week(msgspec.Struct, frozen=True, kw_only=True):
    gameweek: int
    version: int  # Rises with every action, all season long.
    picks: Picks
    paid: dict[int, int]  # Each player's purchase price, in tenths.
    bank: int  # In tenths.
    free_transfers: int | None  # As the week began. None before the manager's first deadline.
    transfers: int = 0  # Those that count, for hits and tie-breaks. An unlimited week has none.
    hit: int = 0  # In whole points.
    chip: Chip | None = None

    @property
    def unlimited(self) -> bool:
        return self.free_transfers is None or self.chip in TRANSFER_CHIPS

    @property
    def free_transfers_left(self) -> int | None:
        """None while there is no limit."""
        return None if self.unlimited else max(0, (self.free_transfers or 0) - self.transfers)


def enter(
    rules: SeasonRules, market: Market, gameweek: int, picks: Picks, prices: Sequence[int]
) -> Week:
    """Buy a first squad, in any gameweek, at the `prices` quoted for `picks.players`."""
    check_picks(rules, market, picks)
    check_purchase(rules, market, picks.players, picks.players)
    if len(prices) != len(picks.players):
        raise Invalid("wrong_size", f"Quote {len(picks.players)} prices, not {len(prices)}.")
    paid = dict(zip(picks.players, prices, strict=True))
    for player, price in paid.items():
        _check_quote(player, "costs", market[player].credits, price)
    budget = to_scaled(rules.squad.credits or 0, CREDIT_SCALE, "The budget")
    bank = _spend(budget, sum(prices))
    return Week(
        gameweek=gameweek, version=1, picks=picks, paid=paid, bank=bank, free_transfers=None
    )


def open_week(
    rules: SeasonRules, history: Sequence[Week], gameweek: int, version: int | None = None
) -> Week:
    """Derive where a manager stands in `gameweek` from his stored weeks, oldest first.

    Before an action, pass the `version` that the manager saw, so that two requests cannot spend
    one free transfer, and none can rewrite a week that a later one was built on.
    """
    past = [week for week in history if week.gameweek <= gameweek]
    if not past:
        raise NotFound("not_entered", f"This manager had no squad in gameweek {gameweek}.")
    last = past[-1]
    if version is not None and len(past) < len(history):
        raise Conflict("gameweek_closed", f"Gameweek {gameweek} can no longer be changed.")
    if version is not None and version != last.version:
        raise Conflict(
            "stale_squad", f"The squad is at version {last.version}, not {version}. Reload it."
        )
    if last.gameweek == gameweek:
        return last
    kept = next(week for week in reversed(past) if week.chip is not Chip.free_hit)
    return Week(
        gameweek=gameweek,
        version=last.version,
        picks=kept.picks,
        paid=kept.paid,
        bank=kept.bank,
        free_transfers=_free_transfers(rules, last, gameweek),
    )


def selling_price(rules: SeasonRules, paid: int, price: int) -> int:
    """The seller keeps his share of a rise, rounded down, and bears a fall in full."""
    return min(price, paid + (price - paid) * rules.transfers.profit_percent // 100)


def transfer(rules: SeasonRules, market: Market, week: Week, moves: Sequence[Move]) -> Week:
    """Make all of these transfers or none. A newcomer takes his predecessor's place and armband."""
    if not 1 <= len(moves) <= rules.squad.size:
        raise Invalid("wrong_size", f"Send 1 to {rules.squad.size} transfers, not {len(moves)}.")
    bought = [move.player_in for move in moves]
    sold = listings(market, [move.player_out for move in moves])
    for move, leaving, coming in zip(moves, sold, listings(market, bought), strict=True):
        if move.player_out not in week.paid:
            raise Conflict("player_not_owned", f"Player {move.player_out} is not in the squad.")
        if move.player_in in week.paid:
            raise Conflict("player_owned", f"Player {move.player_in} is already in the squad.")
        if leaving.role != coming.role:
            raise Invalid(
                "role_mismatch",
                f"Player {move.player_in} is a {coming.role}, and cannot replace a {leaving.role}.",
            )
        worth = selling_price(rules, week.paid[move.player_out], leaving.credits)
        _check_quote(move.player_out, "sells for", worth, move.selling_price)
        _check_quote(move.player_in, "costs", coming.credits, move.buying_price)

    successor = {move.player_out: move.player_in for move in moves}
    picks = Picks(
        tuple(successor.get(player, player) for player in week.picks.players),
        successor.get(week.picks.captain, week.picks.captain),
        successor.get(week.picks.vice_captain, week.picks.vice_captain),
    )
    check_purchase(rules, market, picks.players, bought)
    funds = week.bank + sum(move.selling_price for move in moves)
    bank = _spend(funds, sum(move.buying_price for move in moves))
    paid = {player: price for player, price in week.paid.items() if player not in successor}
    paid |= {move.player_in: move.buying_price for move in moves}

    transfers = 0 if week.unlimited else week.transfers + len(moves)
    if transfers > (most := rules.transfers.max_per_gameweek):
        raise Conflict("too_many_transfers", f"A gameweek allows {most} transfers without a chip.")
    hit = max(0, transfers - (week.free_transfers or 0)) * rules.transfers.hit_points
    return _amend(week, picks=picks, paid=paid, bank=bank, transfers=transfers, hit=hit)


def set_picks(rules: SeasonRules, market: Market, week: Week, picks: Picks) -> Week:
    """Choose the eleven, the bench order and the armbands from the players already owned."""
    for player in picks.players:
        if player not in week.paid:
            raise Conflict("player_not_owned", f"Player {player} is not in the squad.")
    check_picks(rules, market, picks)
    return _amend(week, picks=picks)


def play_chip(rules: SeasonRules, history: Sequence[Week], week: Week, chip: Chip) -> Week:
    """Play a chip. A wildcard or free hit also frees the transfers already made this week."""
    if fault := find_chip_fault(rules, history, week, chip):
        raise fault
    if chip in TRANSFER_CHIPS:
        return _amend(week, chip=chip, transfers=0, hit=0)
    return _amend(week, chip=chip)


def cancel_chip(week: Week) -> Week:
    """Take back a bench boost or triple captain, which can then be played another time."""
    if week.chip is None:
        raise Conflict("no_chip", f"No chip is in play in gameweek {week.gameweek}.")
    if week.chip in TRANSFER_CHIPS:
        raise Conflict("chip_final", f"The {week.chip} chip cannot be cancelled once played.")
    return _amend(week, chip=None)


def find_chip_fault(
    rules: SeasonRules, history: Sequence[Week], week: Week, chip: Chip
) -> Conflict | None:
    """Say why this chip cannot be played in the open week, if it cannot."""
    if week.chip is not None:
        return Conflict("chip_active", f"One chip a gameweek: {week.chip} is already in play.")
    if chip in TRANSFER_CHIPS and week.free_transfers is None:
        return Conflict("chip_not_needed", "Transfers are unlimited until your first deadline.")
    windows = [window for window in rules.chips if window.chip is chip]
    if not any(_covers(window, week.gameweek) for window in windows):
        return Conflict("chip_unavailable", f"There is no {chip} chip in gameweek {week.gameweek}.")
    used = [old.gameweek for old in history if old.chip is chip and old.gameweek < week.gameweek]
    # Where windows overlap, each use spends the one that would have run out first.
    windows.sort(key=lambda window: window.last)
    for gameweek in used:
        if spent := next((window for window in windows if _covers(window, gameweek)), None):
            windows.remove(spent)
    if not any(_covers(window, week.gameweek) for window in windows):
        return Conflict("chip_used", f"The {chip} chip was already used in gameweek {used[-1]}.")
    if chip is Chip.free_hit and week.gameweek - 1 in used and not rules.consecutive_free_hits:
        return Conflict("chip_too_soon", "A free hit cannot follow straight after another.")
    return None


def _covers(window: ChipWindow, gameweek: int) -> bool:
    return window.first <= gameweek <= window.last


def _free_transfers(rules: SeasonRules, last: Week, gameweek: int) -> int:
    """Count what is in hand as `gameweek` begins, given no action since `last`."""
    limits = rules.transfers
    top_ups = {top_up.gameweek: top_up.free_transfers for top_up in limits.top_ups}
    free = last.free_transfers_left or 0
    for coming in range(last.gameweek + 1, gameweek + 1):
        if coming == last.gameweek + 1 and last.chip in TRANSFER_CHIPS and limits.chips_keep_saved:
            free = last.free_transfers or 0
        else:
            free = min(free + limits.free_per_gameweek, limits.max_saved)
        free = max(free, top_ups.get(coming, 0))
    return free


def _check_quote(player: int, verb: str, price: int, quoted: int) -> None:
    if quoted != price:
        raise Conflict(
            "stale_price", f"Player {player} now {verb} {_credits(price)}, not {_credits(quoted)}."
        )


def _spend(funds: int, cost: int) -> int:
    if cost > funds:
        raise Invalid(
            "over_budget",
            f"These players cost {_credits(cost)}, and there is {_credits(funds)} to spend.",
        )
    return funds - cost


def _credits(tenths: int) -> str:
    return f"{from_scaled(tenths, CREDIT_SCALE):.1f}"


def _amend(week: Week, **changes: object) -> Week:
    return replace(week, version=week.version + 1, **changes)
