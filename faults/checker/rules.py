"""The rules of ranks and prizes, as the manual gives them."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import ceil, floor
from typing import Any, NamedTuple

STAT_POINTS = {"goals": 4, "fouls": -3}
MULTIPLIERS = (Fraction(2), Fraction(3, 2), Fraction(1))
SCORE_SCALE = 10_000


class Result(NamedTuple):
    score: int
    rank: int
    amount: int


def player_points(stats: Mapping[str, int]) -> int:
    return sum(STAT_POINTS[name] * count for name, count in stats.items())


def score(lineup: Sequence[str], points: Mapping[str, int]) -> int:
    """The lineup has the captain first, and then the vice-captain."""
    weighted = zip(lineup, MULTIPLIERS, strict=True)
    return int(SCORE_SCALE * sum(points.get(player, 0) * times for player, times in weighted))


def ranks(scores: Mapping[int, Any]) -> dict[int, int]:
    return {who: 1 + sum(other > own for other in scores.values()) for who, own in scores.items()}


def by_place(tiers: Sequence[Mapping[str, int]]) -> list[int]:
    return [tier["prize"] for tier in tiers for _ in range(tier["from_rank"], tier["to_rank"] + 1)]


def share(ranked: Mapping[int, int], prizes: Sequence[int]) -> dict[int, int]:
    """A tie shares the places that it covers, and those listed first get the odd units."""
    won = {}
    for rank in set(ranked.values()):
        tied = [who for who in ranked if ranked[who] == rank]
        left = sum(prizes[rank - 1 : rank - 1 + len(tied)])
        for served, who in enumerate(tied):
            won[who] = ceil(Fraction(left, len(tied) - served))
            left -= won[who]
    return won


def contest_prizes(terms: Mapping[str, Any], entries: int) -> list[int] | None:
    """What each place wins, or None if the contest has too few entries to run."""
    if entries < (terms["spots"] if terms["kind"] == "fill_or_refund" else terms["min_entries"]):
        return None
    listed, pool = by_place(terms["prizes"]), terms["pool"]
    if terms["kind"] == "flexible":
        filled = Fraction(entries, terms["spots"])
        listed, pool = listed[: ceil(len(listed) * filled)], floor(pool * filled)
    listed = listed[:entries]
    prizes = [floor(Fraction(prize, sum(listed)) * pool) for prize in listed]
    return [prize + (place < pool - sum(prizes)) for place, prize in enumerate(prizes)]


def settle(
    terms: Mapping[str, Any], scores: Mapping[int, int], *, is_called_off: bool
) -> dict[int, Result]:
    """`scores` is in order of joining. A refund has a score and a rank of zero."""
    prizes = contest_prizes(terms, len(scores))
    if prizes is None or is_called_off:
        return dict.fromkeys(scores, Result(0, 0, terms["fee"]))
    ranked = ranks(scores)
    won = share(ranked, prizes)
    return {entry: Result(scores[entry], ranked[entry], won[entry]) for entry in scores}
