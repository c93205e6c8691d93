"""Signed webhooks: the outbox, delivered to an operator's own services."""
