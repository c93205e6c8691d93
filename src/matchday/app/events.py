"""Wires the outbox to those who hear its events."""

from collections.abc import Mapping
from functools import partial

from matchday.infra import jobs, outbox
from matchday.infra.database import Database
from matchday.infra.jobs import Duties
from matchday.infra.outbox import Subscriber
from matchday.infra.resources import Resources


class Events:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.subscribers: list[Subscriber] = []

    def add_duties(self, duties: Mapping[Database, Duties]) -> None:
        for database, own in duties.items():
            relay = partial(outbox.relay, database, self.subscribers)
            own.crons["relay outbox"] = (jobs.EVERY_SECOND, relay)
