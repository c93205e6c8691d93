"""Providers' events and the points versions that follow from them."""
