import numpy as np
import pytest

from matchday.engine import backups
from matchday.engine.backups import NOBODY, bring_in_backups
from matchday.simulation.teams import draw_lineups
from tests.engine.reference import apply_backups
from tests.world import FIXTURE


@pytest.mark.parametrize("sheets", [(True, False), (True, True, True, False), (True, False, None)])
def test_all_teams_at_once_get_what_each_would_alone(monkeypatch, sheets):
    monkeypatch.setattr(backups, "TEAMS_AT_ONCE", 700)
    chance, rules, players = np.random.default_rng(3), FIXTURE.rule_set.team, FIXTURE.players
    announced = [sheets[each] for each in chance.integers(len(sheets), size=len(players))]
    lineups = draw_lineups(FIXTURE, 2_000, chance)
    named = np.full((len(lineups), rules.backups), NOBODY, np.uint8)
    for lineup, row in zip(lineups, named, strict=True):
        count = chance.integers(rules.backups + 1)
        row[:count] = chance.permutation(np.setdiff1d(range(len(players)), lineup))[:count]
    playing, left_out = (
        {index for index, each in enumerate(announced) if each is state} for state in (True, False)
    )
    expected = [
        list(apply_backups(rules, players, lineup.tobytes(), row.tobytes(), playing, left_out))
        for lineup, row in zip(lineups, named, strict=True)
    ]
    assert bring_in_backups(rules, players, lineups, named, announced).tolist() == expected
    assert (lineups != expected).any(axis=1).sum() > 300
