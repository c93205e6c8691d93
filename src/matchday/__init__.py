"""Matchday: a self-hosted fantasy-sports engine."""
