"""Read-only checks of the promises against the stored data."""
