"""Wires feeds."""

from collections.abc import Mapping
from functools import partial

from matchday.feed.finality import WindowPassed, end_window
from matchday.infra.database import Database
from matchday.infra.jobs import Duties
from matchday.infra.resources import Resources


class Feeds:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    def add_duties(self, duties: Mapping[Database, Duties]) -> None:
        duties[self._resources.core].handlers[WindowPassed] = partial(end_window, self._resources)
