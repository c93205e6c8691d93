"""Closing a match and sealing its entries into an immutable field."""
