"""Databases, jobs and servers. Nothing here knows about a sport or about money."""
