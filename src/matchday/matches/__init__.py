"""Matches, their players and their deadlines."""
