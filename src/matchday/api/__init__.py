"""The HTTP API: thin endpoints over the features."""
