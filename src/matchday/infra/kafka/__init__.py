"""Kafka, an extra: events go out to topics, and feed events come in from them."""
