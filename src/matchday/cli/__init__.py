"""The `matchday` command."""
