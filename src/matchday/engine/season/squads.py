"""What makes a squad, its eleven, its bench and its armbands legal."""

from collections.abc import Mapping, Sequence

import msgspec

from matchday.engine.errors import Invalid
from matchday.engine.formations import Formation, find_fault
from matchday.engine.season.rules import SeasonRules

# Stored picks hold a player's id and price in 16 bits each. Id 0 marks an unused slot.
MAX_PLAYER_ID = MAX_PRICE = 0xFFFF


class Listing(msgspec.Struct, frozen=True):
    """A player as the transfer market shows him now."""

    role: str
    side: str  # His club, by the name that a refusal should use.
    credits: int  # His price, in tenths.
    available: bool = True  # One who has left the league can be kept or sold, but not bought.


Market = Mapping[int, Listing]


class Picks(msgspec.Struct, frozen=True):
    players: tuple[int, ...]  # The eleven, then the bench in the order in which it comes on.
    captain: int
    vice_captain: int


def check_picks(rules: SeasonRules, market: Market, picks: Picks) -> None:
    """Refuse an illegal squad, eleven or armband. Clubs and prices matter only when buying."""
    squad = listings(market, picks.players)
    _check("Squad", Formation(size=rules.squad.size, roles=rules.squad.roles), squad)
    _check("Eleven", rules.eleven, squad[: rules.eleven.size])
    if picks.captain == picks.vice_captain:
        raise Invalid("same_armband", "The captain cannot also be the vice-captain.")
    for title, player in (("captain", picks.captain), ("vice-captain", picks.vice_captain)):
        if player not in picks.players:
            raise Invalid("armband_not_picked", f"The {title}, {player}, is not in the squad.")
        if player not in picks.players[: rules.eleven.size]:
            raise Invalid("armband_on_bench", f"The {title}, {player}, is on the bench.")


def line_up(rules: SeasonRules, market: Market, players: Sequence[int]) -> Picks:
    """A first arrangement of a new squad: the dearest legal eleven, led by its dearest two."""
    _check("Squad", rules.squad, listings(market, players))
    dearest = sorted(players, key=lambda player: -market[player].credits)
    by_role = {role: [p for p in dearest if market[p].role == role] for role in rules.roles}
    limits = rules.eleven.roles.items()
    needed = {player for role, (fewest, _) in limits for player in by_role[role][:fewest]}
    allowed = {player for role, (_, most) in limits for player in by_role[role][:most]}
    ordered = sorted(dearest, key=lambda player: (player not in needed, player not in allowed))
    captain, vice_captain, *_ = (p for p in dearest if p in ordered[: rules.eleven.size])
    return Picks(tuple(ordered), captain, vice_captain)


def check_purchase(
    rules: SeasonRules, market: Market, players: Sequence[int], bought: Sequence[int]
) -> None:
    """Refuse a squad that is over a club's limit once it has bought these players."""
    for player, listing in zip(bought, listings(market, bought), strict=True):
        if not listing.available:
            raise Invalid("player_unavailable", f"Player {player} can no longer be bought.")
    _check("Squad", msgspec.structs.replace(rules.squad, credits=None), listings(market, players))


def listings(market: Market, players: Sequence[int]) -> list[Listing]:
    """Look up players who must all be known and different."""
    seen = set()
    for player in players:
        if player not in market:
            raise Invalid("unknown_player", f"There is no player {player} in this season.")
        if player in seen:
            raise Invalid("duplicate_player", f"Player {player} is named twice.")
        seen.add(player)
    return [market[player] for player in players]


def _check(part: str, formation: Formation, players: Sequence[Listing]) -> None:
    if fault := find_fault(formation, players):
        raise Invalid(fault.code, f"{part}: {fault.detail}")
