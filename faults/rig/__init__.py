"""The servers and processes under test, and the ways in which they are harmed."""
