"""Providers: their keys, the matches that they feed, and their players' ids."""

import hashlib
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import msgspec

from matchday.engine.errors import Conflict, Invalid, NotFound, Unauthenticated, Unavailable
from matchday.feed.log import LOCAL, SCORER
from matchday.feed.rescoring import Rescore, changing, rescore
from matchday.feed.versions import PointsVersion
from matchday.infra import trail
from matchday.infra.database import Connection, Database, Reader
from matchday.infra.jobs import enqueue
from matchday.infra.resources import Resources
from matchday.matches.match import load_match
from matchday.sports.files import explain
from matchday.sports.payload import PlayerId

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
KEY_PREFIX = "mdfeed_"  # So that a scanner for leaked secrets can know one.
MAX_PER_MATCH = 4


class Key(msgspec.Struct, frozen=True):
    id: int
    created_at: datetime
    revoked_at: datetime | None


class Provider(msgspec.Struct, frozen=True):
    name: str
    uses_our_ids: bool
    keys: list[Key]


class IssuedKey(msgspec.Struct, frozen=True):
    id: int
    key: str  # Only its hash is stored, so it cannot be shown again.


class FedMatch(msgspec.Struct, frozen=True):
    id: int
    key: str
    title: str
    deadline: datetime


async def add_provider(
    core: Database, actor_id: int | None, name: str, *, uses_our_ids: bool = False
) -> IssuedKey:
    """Create the provider, and return its first key."""
    if not NAME.fullmatch(name) or name in (SCORER, LOCAL):
        raise Invalid(
            "provider_name",
            f"A provider's name is up to 40 of a-z, 0-9, - and _, and not {SCORER} or {LOCAL}.",
        )
    async with core.transaction() as connection:
        provider_id = await connection.fetchval(
            """
            INSERT INTO providers (name, uses_our_ids) VALUES ($1, $2)
            ON CONFLICT DO NOTHING RETURNING id
            """,
            name,
            uses_our_ids,
        )
        if provider_id is None:
            raise Conflict("provider_exists", f"There is already a provider called {name}.")
        await trail.record(connection, actor_id, "provider.added", provider_id, name=name)
        return await _issue_key(connection, actor_id, name)


async def list_providers(core: Reader) -> list[Provider]:
    rows = await core.fetch(
        """
        SELECT name, uses_our_ids, ARRAY (
            SELECT (id, created_at, revoked_at) FROM provider_keys WHERE provider = name ORDER BY id
        ) FROM providers ORDER BY name
        """
    )
    return [Provider(name, ours, [Key(*key) for key in keys]) for name, ours, keys in rows]


async def issue_key(core: Database, actor_id: int | None, name: str) -> IssuedKey:
    """Earlier keys go on working until they are revoked, so a key can change with no gap."""
    if name == LOCAL:  # It may feed any match.
        raise Invalid("provider_name", f"The provider {LOCAL} cannot have a key.")
    async with core.transaction() as connection:
        return await _issue_key(connection, actor_id, name)


async def revoke_key(core: Database, actor_id: int | None, name: str, key_id: int) -> None:
    async with core.transaction() as connection:
        provider_id = await _id_of(connection, name)
        if not await connection.fetchval(
            """
            UPDATE provider_keys SET revoked_at = coalesce(revoked_at, now())
            WHERE provider = $1 AND id = $2 RETURNING true
            """,
            name,
            key_id,
        ):
            raise NotFound("no_such_key", f"{name} has no key {key_id}.")
        await trail.record(connection, actor_id, "provider.key_revoked", provider_id, key=key_id)


async def authenticate(core: Reader, key: bytes) -> str:
    """Name the provider that holds this key."""
    query = "SELECT provider FROM provider_keys WHERE hash = $1 AND revoked_at IS NULL"
    name: str | None = await core.fetchval(query, _hash(key))
    if name is None:
        raise Unauthenticated("bad_feed_key", "Send a provider's key as a bearer token.")
    return name


async def assign(
    resources: Resources, actor_id: int | None, match_id: int, names: Sequence[str]
) -> PointsVersion:
    """Say who feeds a match, the primary first. The points follow at once."""
    if len(set(names)) != len(names) or len(names) > MAX_PER_MATCH:
        raise Invalid("providers_invalid", f"Name up to {MAX_PER_MATCH} providers, once each.")
    async with changing(resources, match_id) as change:
        for name in names:
            await _id_of(change.connection, name)
        if (old := change.setup.providers) != list(names):
            change.setup = change.setup._replace(providers=list(names))
            if len(names) < 2 or old[:1] != [names[0]]:
                change.setup = change.setup._replace(fell_over_at=None)
            await trail.record(
                change.connection, actor_id, "match.providers_set", match_id, old=old, new=names
            )
            change.is_made = True
    return change.version


async def matches_of(core: Reader, name: str) -> list[FedMatch]:
    """Those that the provider feeds, and whose points can still change."""
    rows = await core.fetch(
        """
        SELECT id, key, title, deadline FROM match_feeds JOIN matches ON id = match_id
        WHERE providers @> ARRAY[$1] AND approved_plan IS NULL AND NOT is_abandoned ORDER BY id
        """,
        name,
    )
    return [FedMatch(*row) for row in rows]


async def map_players(
    resources: Resources,
    actor_id: int | None,
    name: str,
    players: Mapping[str, str | None],
    match_id: int | None = None,
) -> list[int]:
    """Map the provider's ids to ours, or to None for nobody, in one match or in all of them.

    Returns the matches that were scored again. Settled ones keep the mappings that they had.
    """
    try:
        msgspec.convert(dict(players), dict[PlayerId, PlayerId | None])
    except msgspec.ValidationError as error:
        raise Invalid("mapping_invalid", f"A player's id is wrong: {explain(error)}.") from None
    async with resources.core.transaction() as connection:
        provider_id = await _id_of(connection, name)
        if match_id is not None:
            match = await load_match(connection, match_id)
            match.require_undecided()
            if strangers := set(filter(None, players.values())) - match.index_of.keys():
                raise Invalid("unknown_player", f"{min(strangers)} is not in this match.")
        await connection.execute(
            """
            WITH next AS (
                UPDATE providers SET mapping_version = mapping_version + 1 WHERE name = $1
                RETURNING mapping_version
            )
            INSERT INTO player_mappings
            SELECT $1, theirs, mapping_version, $2, ours
            FROM next, unnest($3::text[], $4::text[]) sent (theirs, ours)
            """,
            name,
            match_id,
            list(players),
            list(players.values()),
        )
        await trail.record(
            connection, actor_id, "provider.mapped", provider_id, players=players, match=match_id
        )
        fed = [m.id for m in await matches_of(connection, name) if match_id in (None, m.id)]
        cause = f"mapping {secrets.token_hex(8)}"
        for each in fed:
            await enqueue(connection, Rescore(each, cause))
    for each in fed:
        with suppress(Unavailable):  # The job keeps trying.
            await rescore(resources, each)
    return fed


async def mappings_of(core: Reader, name: str) -> dict[str, str | None]:
    """The mappings that hold for every match."""
    await _id_of(core, name)
    rows = await core.fetch(
        """
        SELECT DISTINCT ON (provider_player_id) provider_player_id, player_id FROM player_mappings
        WHERE provider = $1 AND match_id IS NULL ORDER BY provider_player_id, version DESC
        """,
        name,
    )
    return {row[0]: row[1] for row in rows}


async def _issue_key(connection: Connection, actor_id: int | None, name: str) -> IssuedKey:
    provider_id = await _id_of(connection, name)
    key = KEY_PREFIX + secrets.token_urlsafe(32)
    query = "INSERT INTO provider_keys (provider, hash) VALUES ($1, $2) RETURNING id"
    key_id = await connection.fetchval(query, name, _hash(key.encode()))
    await trail.record(connection, actor_id, "provider.key_issued", provider_id, key=key_id)
    return IssuedKey(key_id, key)


async def _id_of(core: Reader, name: str) -> int:
    provider_id: int | None = await core.fetchval("SELECT id FROM providers WHERE name = $1", name)
    if provider_id is None:
        raise NotFound("no_such_provider", f"There is no provider {name}.")
    return provider_id


def _hash(key: bytes) -> bytes:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key).digest()
