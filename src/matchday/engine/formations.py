"""The limits on a set of picks. Match teams, season squads and their elevens all use this check."""

from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Protocol

import msgspec

from matchday.engine.errors import Invalid
from matchday.engine.units import CREDIT_SCALE, from_scaled, to_scaled


class Pick(Protocol):
    """What the limits need to know about a player."""

    @property
    def role(self) -> str: ...
    @property
    def side(self) -> str: ...
    @property
    def credits(self) -> int:
        """In tenths."""


class Formation(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    size: int
    roles: Mapping[str, tuple[int, int]]  # The fewest and the most of each role.
    max_per_side: int | None = None
    credits: Decimal | None = None

    def __post_init__(self) -> None:
        limits = self.roles.values()
        if self.credits is not None and to_scaled(self.credits, CREDIT_SCALE, "credits") <= 0:
            raise ValueError("credits must be above 0. Leave it out for no limit")
        if self.size < 1 or any(not 0 <= fewest <= most for fewest, most in limits):
            raise ValueError("size must be positive, and each role needs [fewest, most]")
        if not sum(fewest for fewest, _ in limits) <= self.size <= sum(most for _, most in limits):
            raise ValueError(f"no {self.size} players can meet these role limits")


def find_fault(formation: Formation, picks: Sequence[Pick]) -> Invalid | None:
    """Name the first limit that these picks break, if any."""
    if len(picks) != formation.size:
        return Invalid("wrong_size", f"Pick {formation.size} players, not {len(picks)}.")
    roles = [pick.role for pick in picks]
    for role, (fewest, most) in formation.roles.items():
        if not fewest <= (count := roles.count(role)) <= most:
            wanted = fewest if fewest == most else f"{fewest} to {most}"
            return Invalid("role_limit", f"Pick {wanted} of role {role}, not {count}.")
    if formation.max_per_side is not None:
        sides = Counter([pick.side for pick in picks])
        if (count := max(sides.values())) > formation.max_per_side:
            side = sides.most_common(1)[0][0]
            return Invalid(
                "side_limit",
                f"Pick at most {formation.max_per_side} players from {side}, not {count}.",
            )
    if formation.credits is not None:
        cost = sum([pick.credits for pick in picks])
        if cost > formation.credits * CREDIT_SCALE:
            return Invalid(
                "over_budget",
                f"These players cost {from_scaled(cost, CREDIT_SCALE)} credits, "
                f"and the limit is {formation.credits}.",
            )
    return None
