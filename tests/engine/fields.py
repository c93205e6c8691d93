"""Small fields made in memory."""

import numpy as np

from matchday.engine.field import Entries, FieldPlayer, Header, build_field
from matchday.simulation.teams import draw_lineups
from tests.world import FIXTURE


def make_field(contests, lineups=50, seed=0):
    """`contests` lists (terms, entries). Each has a template of its own."""
    chance = np.random.default_rng(seed)
    terms = {template: each for template, (each, _) in enumerate(contests, start=1)}
    players = [FieldPlayer(each.id, each.name, each.role) for each in FIXTURE.players]
    templates = np.repeat(list(terms), [size for _, size in contests])
    count = len(templates)
    entries = Entries(
        ids=chance.permutation(count) + 1,
        user_ids=chance.integers(1, 1000, count),
        teams=np.ones(count, np.int16),
        templates=templates,
        numbers=np.ones(count, np.int32),
        joined_at=chance.integers(0, 50, count),
        picks=chance.integers(0, lineups, count),
    )
    header = Header(1, FIXTURE.rule_set, players, terms)
    return build_field(header, entries, draw_lineups(FIXTURE, lineups, chance))


def plain_scores(field, points):
    """Each row's score in ten-thousandths, the slow way."""
    weights, ids = field.header.rule_set.team.weights, [each.id for each in field.header.players]
    scores = [
        sum(
            weight * points.get(ids[player], 0)
            for weight, player in zip(weights, lineup, strict=True)
        )
        for lineup in field.lineups.tolist()
    ]
    return [scores[lineup] for lineup in field.entry_lineups.tolist()]
