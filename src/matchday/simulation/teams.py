"""Legal teams, as popular as real users would make them."""

import numpy as np
from numpy.typing import NDArray

from matchday.engine.backups import Legality
from matchday.engine.errors import Invalid
from matchday.engine.field import Lineups
from matchday.engine.lineups import ARMBANDS
from matchday.simulation.cricket import Fixture
from matchday.sports.events import TeamSheet

DRAWS_AT_ONCE = 100_000
BARREN_ROUNDS = 5  # Each leans further towards cheap players, before giving up.


def draw_lineups(fixture: Fixture, count: int, chance: np.random.Generator) -> Lineups:
    rules, players = fixture.rule_set.team, fixture.players
    if rules is None:
        raise Invalid("no_team_rules", f"The rule set {fixture.rule_set.name} has no [team] table.")
    picked, captained, vice_captained = _rates(fixture)
    odds = (picked / (1 - picked)).astype(np.float32)
    legality = Legality(rules, players)
    drawn: list[Lineups] = [np.empty((0, rules.size), np.uint8)]
    barren = 0
    while (wanted := count - sum(map(len, drawn))) > 0:
        if barren == BARREN_ROUNDS or len(players) < rules.size:
            raise Invalid("no_legal_team", "No legal team can be picked from these players.")
        # The first players home in a race of exponential clocks are a weighted sample.
        shape = (min(DRAWS_AT_ONCE, max(2_000, wanted * 4)), len(players))
        clocks = chance.standard_exponential(shape, np.float32) / odds
        teams = np.argpartition(clocks, rules.size - 1)[:, : rules.size].astype(np.uint8)
        drawn.append(teams[legality.of(teams)][:wanted])
        if not len(drawn[-1]):
            barren += 1
            odds = np.sqrt(odds) / np.array([1 + each.credits for each in players], np.float32) ** 4
    lineups = np.concatenate(drawn)
    rows = np.arange(count)
    for place, rates in enumerate([captained / picked, vice_captained / picked]):
        clocks = chance.standard_exponential((count, rules.size - place), np.float32)
        holder = place + (clocks / rates.astype(np.float32)[lineups[:, place:]]).argmin(axis=1)
        lineups[rows, place], lineups[rows, holder] = lineups[rows, holder], lineups[rows, place]
    lineups[:, ARMBANDS:].sort(axis=1)
    return lineups


def _rates(fixture: Fixture) -> NDArray[np.float64]:
    """The share who pick each player, captain them and vice-captain them: given, or by price."""
    sheets = [each.event for each in fixture.events if isinstance(each.event, TeamSheet)]
    announced = {player_id for sheet in sheets for player_id in sheet.players}
    dearest = max(player.credits for player in fixture.players) or 1
    rates = []
    for player in fixture.players:
        guess = 85 * (player.credits / dearest) ** 4 if player.id in announced else 4
        picked = guess if player.selected_pct is None else player.selected_pct
        star = picked**3 / 30_000
        rates.append((picked, player.captain_pct or star, player.vice_captain_pct or star))
    shares: NDArray[np.float64] = np.array(rates).T.clip(0.05, 97) / 100
    return shares
