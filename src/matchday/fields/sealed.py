"""Sealed fields: the record of each in core, and its files in the store."""

import asyncio
import logging
from datetime import datetime
from typing import NamedTuple

import msgspec
import pyarrow as pa

from matchday.engine import field_files
from matchday.engine.errors import Breach, Conflict
from matchday.engine.field import Field, Owners
from matchday.engine.partitions import Read
from matchday.fields.building import read_field
from matchday.infra.cache import Cache
from matchday.infra.database import Reader
from matchday.infra.resources import Resources
from matchday.infra.store import Store

CACHED_FIELDS = 32

log = logging.getLogger(__name__)


class Seal(msgspec.Struct, frozen=True):
    hash: str
    entries: int
    contests: int
    lineups: int
    sealed_at: datetime


class Sealed(NamedTuple):
    hash: str
    field: Field
    owners: Owners


async def seal_of(core: Reader, match_id: int) -> Seal | None:
    query = "SELECT hash, entries, contests, lineups, sealed_at FROM fields WHERE match_id = $1"
    row = await core.fetchrow(query, match_id)
    return Seal(*row) if row else None


def files_of(store: Store, match_id: int) -> Read:
    return lambda name: store.read(f"fields/{match_id}/{name}")


async def store_field(resources: Resources, field: Field, owners: Owners) -> str:
    """Return the field's hash, once all its files are durable."""

    def write(name: str, content: pa.Buffer) -> None:
        resources.store.write(f"fields/{field.header.match_id}/{name}", content)

    return await asyncio.to_thread(field_files.write_field, write, field, owners)


def open_field(store: Store, match_id: int, field_hash: str) -> Sealed:
    read = files_of(store, match_id)
    manifest = field_files.read_manifest(read, field_hash)
    field = field_files.read_field(read, manifest)
    return Sealed(field_hash, field, field_files.read_owners(read, manifest))


def field_cache(resources: Resources) -> Cache[int, Sealed]:
    async def load(match_id: int) -> Sealed:
        seal = await seal_of(resources.core, match_id)
        if seal is None:
            raise Conflict("not_sealed", "Standings and rivals' teams appear after the deadline.")
        try:
            return await asyncio.to_thread(open_field, resources.store, match_id, seal.hash)
        except (FileNotFoundError, Breach) as error:
            log.warning("The field of match %d is rebuilt from its entries: %s", match_id, error)
        if await store_field(resources, *await read_field(resources, match_id)) != seal.hash:
            raise Breach(
                "field_lost", f"The field of match {match_id} is lost, and its rows have changed."
            )
        return await asyncio.to_thread(open_field, resources.store, match_id, seal.hash)

    return Cache(load, CACHED_FIELDS)
