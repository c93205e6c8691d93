"""Providers' formats, users' files and the shipped rule sets."""
