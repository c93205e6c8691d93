"""Wires live standings."""

from collections.abc import Mapping

from matchday.feed.ingestion import PointsChanged
from matchday.fields.sealed import Sealed
from matchday.infra.cache import Cache
from matchday.infra.database import Database
from matchday.infra.jobs import Duties
from matchday.infra.resources import Resources
from matchday.live.snapshots import Snapshots
from matchday.live.standings import Standings
from matchday.matches.match import Match


class Live:
    def __init__(
        self, resources: Resources, matches: Cache[int, Match], fields: Cache[int, Sealed]
    ) -> None:
        self._resources = resources
        self.snapshots = Snapshots(resources, fields)
        self.standings = Standings(resources, fields, self.snapshots)

    def add_duties(self, duties: Mapping[Database, Duties]) -> None:
        duties[self._resources.core].handlers[PointsChanged] = self.snapshots.on_points
