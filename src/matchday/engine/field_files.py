"""A field on disk: partitions, and a manifest whose own hash is the field's hash."""

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from matchday.engine.errors import Conflict, Invalid
from matchday.engine.field import Contests, Field, Header, Lineups, Owners, Partition, cut
from matchday.engine.partitions import (
    Digest,
    Read,
    Write,
    damaged,
    get,
    put,
    read_columns,
    read_rows,
    write_columns,
)

FORMAT = 1

_ENTRIES = {"entry_id": pa.int64(), "lineup": pa.int32()}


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
    contests, lineups = _read_contests(read, manifest), _read_lineups(read, manifest)
    ids, entry_lineups = read_columns(read, manifest.entries, **_ENTRIES)
    _check_entries(entry_lineups, int(contests.bounds[-1]), lineups)
    columns = (contests.templates, contests.numbers, contests.bounds, ids, entry_lineups, lineups)
    return Field(manifest.header, *columns)


def read_partition(read: Read, manifest: Manifest, rows: range) -> Partition:
    contests, lineups = _read_contests(read, manifest), _read_lineups(read, manifest)
    _ids, entry_lineups = read_rows(read, manifest.entries, rows, **_ENTRIES)
    _check_entries(entry_lineups, len(rows), lineups)
    return cut(contests, rows.start, entry_lineups, lineups)


def read_owners(read: Read, manifest: Manifest) -> Owners:
    columns = read_columns(
        read, manifest.owners, user_id=pa.int64(), team=pa.int16(), by_user=pa.int32()
    )
    return Owners(*columns)


def _read_contests(read: Read, manifest: Manifest) -> Contests:
    templates, numbers, sizes = read_columns(
        read, manifest.contests, template_id=pa.int64(), number=pa.int32(), entries=pa.int64()
    )
    contests = Contests(manifest.header, templates, numbers, np.append(0, np.cumsum(sizes)))
    steps = np.diff(templates)
    _require(
        np.all((sizes > 0) & (sizes <= contests.bounds[-1]))
        and np.all(contests.bounds >= 0)
        and np.all((steps > 0) | ((steps == 0) & (np.diff(numbers) > 0)))
        and np.unique(templates).tolist() == sorted(manifest.header.terms)
        and np.all(sizes <= contests.per_contest(lambda terms: terms.spots))
    )
    return contests


def _read_lineups(read: Read, manifest: Manifest) -> Lineups:
    header = manifest.header
    if header.rule_set.team is None:
        raise damaged("The field's rule set has no team rules")
    (lineups,) = read_columns(read, manifest.lineups, players=pa.binary(header.rule_set.team.size))
    _require(not lineups.size or int(lineups.max()) < len(header.players) <= 256)
    return lineups


def _check_entries(entry_lineups: NDArray[np.int32], rows: int, lineups: Lineups) -> None:
    _require(len(entry_lineups) == rows)
    _require(not rows or 0 <= entry_lineups.min() <= entry_lineups.max() < len(lineups))


def _require(fits: object) -> None:
    """The kernels check no bounds, so every index is checked as it is read."""
    if not fits:
        raise damaged("The field's contests, entries and lineups do not fit together")
