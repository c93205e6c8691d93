"""Lineup scores. An entry has no score of its own: it has its lineup's."""

from collections.abc import Mapping
from math import gcd
from typing import NamedTuple

import numpy as np

from matchday.engine.field import Header, Lineups
from matchday.engine.kernel import in_slices, kernel
from matchday.engine.ranks import Scores


class Tariff(NamedTuple):
    """What each player is worth in each place of a lineup, in steps.

    A step is the largest unit that divides every possible score: half a point in most matches.
    Counting in steps keeps histograms short and scores narrow.
    """

    worth: Scores  # [place, player]
    step: int  # In SCORE_SCALE.


def tariff(header: Header, points: Mapping[str, int]) -> Tariff:
    assert header.rule_set.team is not None
    weights = header.rule_set.team.weights
    earned = [points.get(player.id, 0) for player in header.players]
    step = gcd(*weights) * (gcd(*earned) or 1)
    worth = np.outer(np.array(weights, np.int64), np.array(earned, np.int64)) // step
    fits = 2 * len(weights) * np.abs(worth).max(initial=0) < np.iinfo(np.int32).max
    return Tariff(worth.astype(np.int32) if fits else worth, step)


def score_lineups(lineups: Lineups, worth: Scores) -> Scores:
    scores: Scores = np.empty_like(worth, shape=len(lineups))
    in_slices(len(lineups), lambda a, b: _score(lineups[a:b], worth, scores[a:b]))
    return scores


@kernel
def _score(lineups: Lineups, worth: Scores, scores: Scores) -> None:
    for row in range(len(lineups)):
        score = 0
        for place in range(lineups.shape[1]):
            score += worth[place, lineups[row, place]]
        scores[row] = score
