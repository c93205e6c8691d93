"""Wires resources, jobs and subscriptions together."""
