"""Users' picks for a match."""
