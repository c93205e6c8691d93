"""Standings while a match is on."""
