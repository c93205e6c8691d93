"""Wires live standings."""

from collections.abc import Mapping

from matchday.contests.templates import template_cache
from matchday.feed.ingestion import PointsChanged
from matchday.fields.sealed import Sealed
from matchday.infra.cache import Cache
from matchday.infra.database import Database
from matchday.infra.jobs import Duties
from matchday.infra.resources import Resources
from matchday.live.lanes import Lanes
from matchday.live.pointers import Pointers
from matchday.live.snapshots import Snapshots
from matchday.live.standings import Standings
from matchday.live.streams import Streams
from matchday.matches.match import Match


class Live:
    def __init__(
        self, resources: Resources, matches: Cache[int, Match], fields: Cache[int, Sealed]
    ) -> None:
        self._resources = resources
        self.pointers = Pointers(resources, matches)
        self.lanes = Lanes(resources, fields)
        self.snapshots = Snapshots(resources.core, self.pointers, self.lanes.front.rankings)
        templates = template_cache(resources)
        self.standings = Standings(resources, fields, templates, self.pointers, self.lanes)
        self.streams = Streams(resources, self.pointers)

    def add_duties(self, duties: Mapping[Database, Duties]) -> None:
        duties[self._resources.core].handlers[PointsChanged] = self.snapshots.on_points
