"""What a backup holds. Its manifest is written last, and gives the hash of every other file."""

import hashlib
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Annotated

import msgspec
from msgspec import Meta

from matchday.engine.errors import Conflict, Invalid, NotFound
from matchday.infra.settings import MAX_SHARDS

FORMAT = 1
NAME = "backup.json"
STORE = "store/"


class Dump(msgspec.Struct, frozen=True):
    postgres: int  # The major version that it came from.
    migrations: list[str]


class Manifest(msgspec.Struct, frozen=True):
    format: int
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
    release: str
    taken_at: Annotated[datetime, Meta(tz=True)]
    shards: Annotated[int, Meta(ge=1, le=MAX_SHARDS)]
    databases: dict[str, Dump]
    files: dict[str, str]  # SHA-256, by path within the backup.

    @property
    def stored(self) -> dict[str, str]:
        """The hashes of the store's files, by their names there."""
        files = self.files.items()
        return {name.removeprefix(STORE): hash_ for name, hash_ in files if name.startswith(STORE)}


class _Stamp(msgspec.Struct):
    format: int


def dump_name(database: str) -> str:
    return f"{database}.dump"


def hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_checked(folder: Path) -> Manifest:
    """The manifest of a backup whose every file is there, and unchanged."""
    manifest = _read(folder)
    databases = {"core", "season", *(f"shard_{number}" for number in range(manifest.shards))}
    dumps = set(map(dump_name, databases))
    if manifest.databases.keys() != databases or not dumps <= manifest.files.keys():
        raise _damaged(folder, f"{NAME} leaves out a database")
    for name, expected in manifest.files.items():
        if (path := PurePosixPath(name.removeprefix(STORE))).is_absolute() or ".." in path.parts:
            raise _damaged(folder, f"{NAME} names a file outside it")
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        if hash_of(folder / name) != expected:
            raise _damaged(folder, f"{name} has changed")
    return manifest


def too_new() -> Conflict:
    return Conflict("backup_new", "This backup was taken by a newer Matchday. Upgrade first.")


def _read(folder: Path) -> Manifest:
    if not (folder / NAME).is_file():
        raise NotFound("no_backup", f"{folder} is not a backup: it has no {NAME}.")
    text = (folder / NAME).read_bytes()
    try:
        if msgspec.json.decode(text, type=_Stamp).format > FORMAT:
            raise too_new()
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _damaged(folder, f"{NAME} cannot be read ({error})") from None


def _damaged(folder: Path, cause: str) -> Invalid:
    return Invalid("backup_damaged", f"The backup {folder} is damaged: {cause}.")
