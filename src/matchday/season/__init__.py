"""Season play: the calendar, squads, gameweek runs, rewards and leagues, on their own database."""
