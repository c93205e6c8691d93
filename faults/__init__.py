"""A seeded fault run on real processes and servers, and an independent check of what it leaves."""
