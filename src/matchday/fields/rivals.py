"""Other users' teams. They are read from the field alone, so nothing shows before the seal."""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv

from matchday.contests.private import require_member
from matchday.contests.templates import ContestId, load_template, no_such_contest
from matchday.engine.errors import NotFound
from matchday.engine.field import FieldPlayer
from matchday.engine.lineups import ARMBANDS
from matchday.fields.sealed import Sealed
from matchday.infra.cache import Cache
from matchday.infra.resources import Resources
from matchday.infra.throttle import throttle
from matchday.sports.cells import inert
from matchday.users.people import names_of

ROWS_PER_PIECE = 20_000
DOWNLOADS = "20/5 minutes"
BYTE_ORDER_MARK = "\ufeff".encode()  # Without it, Excel garbles names that are not ASCII.


class RivalTeam(msgspec.Struct, frozen=True):
    """As it plays, with any backups brought in."""

    entry_id: int
    user_name: str
    team: int
    captain: str
    vice_captain: str
    players: list[FieldPlayer]


class _Contest(NamedTuple):
    sealed: Sealed
    rows: slice


class Rivals:
    def __init__(self, resources: Resources, fields: Cache[int, Sealed]) -> None:
        self._resources = resources
        self._fields = fields

    async def team(
        self, viewer_id: int, match_id: int, contest: ContestId, entry_id: int
    ) -> RivalTeam:
        sealed, rows = await self._open(viewer_id, match_id, contest)
        field, owners = sealed.field, sealed.owners
        for row in (rows.start + np.flatnonzero(field.entry_ids[rows] == entry_id)).tolist():
            (name,) = (await names_of(self._resources.core, [int(owners.user_ids[row])])).values()
            players = [field.header.players[at] for at in field.lineups[field.entry_lineups[row]]]
            team = int(owners.teams[row])
            return RivalTeam(entry_id, name, team, players[0].id, players[1].id, players)
        raise NotFound("no_such_entry", f"This contest has no entry {entry_id}.")

    async def download(
        self, viewer_id: int, match_id: int, contest: ContestId
    ) -> AsyncIterator[bytes]:
        """Every team as CSV, earliest entry first. Any refusal comes before the first piece."""
        opened = await self._open(viewer_id, match_id, contest)
        await throttle(self._resources.valkey, DOWNLOADS, "download teams", viewer_id)
        return self._pieces(*opened)

    async def _open(self, viewer_id: int, match_id: int, contest: ContestId) -> _Contest:
        sealed = await self._fields.get(match_id)
        if (found := sealed.field.find(*contest)) is None:
            raise no_such_contest()
        template = await load_template(self._resources.core, contest.template_id)
        await require_member(self._resources, template, viewer_id)
        return _Contest(sealed, sealed.field.rows_of(found))

    async def _pieces(self, sealed: Sealed, rows: slice) -> AsyncIterator[bytes]:
        yield BYTE_ORDER_MARK
        for start in range(rows.start, rows.stop, ROWS_PER_PIECE):
            piece = slice(start, min(start + ROWS_PER_PIECE, rows.stop))
            user_ids = sealed.owners.user_ids[piece].tolist()
            names = await names_of(self._resources.core, set(user_ids))
            owners = [inert(names[user_id]) for user_id in user_ids]
            yield await asyncio.to_thread(_encode, sealed, piece, owners, start == rows.start)


def _encode(sealed: Sealed, rows: slice, user_names: list[str], with_header: bool) -> bytes:
    field = sealed.field
    names = pa.array([inert(player.name) for player in field.header.players])
    places = field.lineups[field.entry_lineups[rows]].T
    titles = ["captain", "vice_captain", *(f"player_{n + 1}" for n in range(ARMBANDS, len(places)))]
    table = pa.table(
        {"entry_id": field.entry_ids[rows], "user": user_names, "team": sealed.owners.teams[rows]}
        | {title: names.take(place) for title, place in zip(titles, places, strict=True)}
    )
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=with_header))
    return bytes(sink.getvalue())
