"""Wires season play."""

from collections.abc import Mapping

from matchday.infra.database import Database
from matchday.infra.jobs import Duties
from matchday.infra.resources import Resources
from matchday.infra.runs import Pipeline


class SeasonPlay:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.pipelines: list[Pipeline] = []

    def add_duties(self, duties: Mapping[Database, Duties]) -> None:
        pass
