"""Designs prize tables: round prizes that follow a power law and add up to the pool exactly."""
