"""Seeded users and matches, for the demo, the tests and the benchmarks."""
