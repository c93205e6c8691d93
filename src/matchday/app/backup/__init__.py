"""Backing up every database and the store, and restoring them."""
