"""Season play: squads, transfers, chips, gameweek scores and league tables."""
