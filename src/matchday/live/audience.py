"""Finding a contest in a field, and who may look at it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from matchday.contests.private import require_member
from matchday.contests.templates import ContestId, Template, no_such_contest
from matchday.engine.errors import Forbidden
from matchday.engine.groups import LARGE_ENTRIES
from matchday.fields.sealed import Sealed
from matchday.infra.cache import Cache
from matchday.infra.resources import Resources
from matchday.live.lanes import Lanes
from matchday.live.pointers import Pointers
from matchday.users.people import Role, require_role

CACHED_CONTESTS = 50_000
STAFF = (Role.operator, Role.scorer, Role.finance, Role.support)


class Contest(NamedTuple):
    """What is fixed at the seal."""

    match_id: int
    id: ContestId
    position: int  # In the field.
    entries: int
    is_large: bool
    is_filled: bool  # It has enough entries to run.
    is_private: bool


class Audience:
    def __init__(
        self,
        resources: Resources,
        fields: Cache[int, Sealed],
        templates: Cache[int, Template],
        pointers: Pointers,
        lanes: Lanes,
    ) -> None:
        self._pointers = pointers
        self._lanes = lanes
        self._resources = resources
        self._fields = fields
        self._templates = templates
        self._contests = Cache(self._find, CACHED_CONTESTS)

    async def admit(self, match_id: int, contest_id: ContestId, viewer: int | None) -> Contest:
        """To all but its members and staff, a private contest looks like one that is not there."""
        contest = await self._contests.get((match_id, contest_id))
        if contest.is_private:
            await self._require_insider(contest, viewer)
        return contest

    async def field_of(self, match_id: int) -> Sealed:
        async with self._lanes.unless_recent(await self._pointers.get(match_id)):
            return await self._fields.get(match_id)

    async def rows_of(self, contest: Contest, user_id: int) -> NDArray[np.int32]:
        _, field, owners = await self.field_of(contest.match_id)
        rows, own = owners.rows_of(user_id), field.rows_of(contest.position)
        return rows.compress((own.start <= rows) & (rows < own.stop))

    async def _require_insider(self, contest: Contest, user_id: int | None) -> None:
        if user_id is None:
            raise no_such_contest()
        if len(await self.rows_of(contest, user_id)):
            return  # Most who ask are entrants, and the field knows those without a query.
        try:
            await require_role(self._resources.core, user_id, STAFF)
        except Forbidden:
            template = await self._templates.get(contest.id.template_id)
            await require_member(self._resources, template, user_id)

    async def _find(self, key: tuple[int, ContestId]) -> Contest:
        field = (await self.field_of(key[0])).field
        position = field.find(*key[1])
        if position is None:
            raise no_such_contest()
        entries, is_filled = int(field.sizes[position]), bool(field.runs[position])
        is_private = (await self._templates.get(key[1].template_id)).invite_code is not None
        return Contest(*key, position, entries, entries >= LARGE_ENTRIES, is_filled, is_private)
