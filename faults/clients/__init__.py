"""Users and staff. They speak only HTTP, and record all that they send and are told."""
