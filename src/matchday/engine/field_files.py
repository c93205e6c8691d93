"""A field on disk: partitions, and a manifest whose own hash is the field's hash."""

import msgspec
import numpy as np
import pyarrow as pa

from matchday.engine.errors import Conflict, Invalid
from matchday.engine.field import Field, Header, Owners
from matchday.engine.partitions import (
    Digest,
    Read,
    Write,
    damaged,
    get,
    put,
    read_columns,
    write_columns,
)

FORMAT = 1


class _Versioned(msgspec.Struct):
    format: int


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: int
    header: Header
    contests: list[Digest]
    entries: list[Digest]
    lineups: list[Digest]
    owners: list[Digest]


def write_field(write: Write, field: Field, owners: Owners) -> str:
    """Return the field's hash. The manifest is written last."""
    manifest = Manifest(
        FORMAT,
        field.header,
        write_columns(
            write, template_id=field.templates, number=field.numbers, entries=field.sizes
        ),
        write_columns(write, entry_id=field.entry_ids, lineup=field.entry_lineups),
        write_columns(write, players=field.lineups),
        write_columns(write, user_id=owners.user_ids, team=owners.teams, by_user=owners.by_user),
    )
    return put(write, pa.py_buffer(msgspec.json.encode(manifest)), ".json")


def check_format(content: pa.Buffer, known: int, what: str) -> None:
    if (found := msgspec.json.decode(content, type=_Versioned).format) != known:
        raise Conflict(
            "format_unknown", f"This {what} has format {found}, and this Matchday reads {known}."
        )


def read_manifest(read: Read, field_hash: str) -> Manifest:
    content = get(read, field_hash, ".json")
    try:
        check_format(content, FORMAT, "field")
        manifest = msgspec.json.decode(content, type=Manifest)
        for terms in manifest.header.terms.values():
            terms.check()
    except (msgspec.DecodeError, Invalid, RecursionError, UnicodeError) as error:
        raise damaged(f"The field's manifest cannot be read: {error}") from None
    return manifest


def read_field(read: Read, manifest: Manifest) -> Field:
    header = manifest.header
    if header.rule_set.team is None:
        raise damaged("The field's rule set has no team rules")
    templates, numbers, sizes = read_columns(
        read, manifest.contests, template_id=pa.int64(), number=pa.int32(), entries=pa.int64()
    )
    ids, entry_lineups = read_columns(
        read, manifest.entries, entry_id=pa.int64(), lineup=pa.int32()
    )
    (lineups,) = read_columns(read, manifest.lineups, players=pa.binary(header.rule_set.team.size))
    bounds = np.append(0, np.cumsum(sizes))
    field = Field(header, templates, numbers, bounds, ids, entry_lineups, lineups)
    if not _hangs_together(field):
        raise damaged("The field's contests, entries and lineups do not fit together")
    return field


def read_owners(read: Read, manifest: Manifest) -> Owners:
    columns = read_columns(
        read, manifest.owners, user_id=pa.int64(), team=pa.int16(), by_user=pa.int32()
    )
    return Owners(*columns)


def _hangs_together(field: Field) -> bool:
    """The kernels check no bounds, so every index is checked here."""
    rows = len(field.entry_ids)
    steps = np.diff(field.templates)
    return bool(
        field.bounds[-1] == rows
        and np.all((field.sizes > 0) & (field.sizes <= rows))
        and np.all((steps > 0) | ((steps == 0) & (np.diff(field.numbers) > 0)))
        and np.unique(field.templates).tolist() == sorted(field.header.terms)
        and np.all(field.sizes <= field.per_contest(lambda terms: terms.spots))
        and (
            not rows
            or 0 <= field.entry_lineups.min() <= field.entry_lineups.max() < len(field.lineups)
        )
        and (not field.lineups.size or int(field.lineups.max()) < len(field.header.players) <= 256)
    )
