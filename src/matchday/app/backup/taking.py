"""Taking a backup: a folder that only its owner can enter, and that is either whole or absent."""

import asyncio
import os
import secrets
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import asyncpg
import msgspec

from matchday.app.backup import dumps, manifest
from matchday.app.backup.cut import Snapshot, cut
from matchday.app.backup.manifest import Manifest
from matchday.engine.errors import Conflict, Unavailable
from matchday.infra import locations, schema
from matchday.infra.locations import Location
from matchday.infra.servers.programs import postgres_folder
from matchday.infra.settings import Settings
from matchday.infra.store import Store, open_store

DATABASES_AT_ONCE = 4


async def take_backup(settings: Settings, folder: Path) -> Manifest:
    """`settings` names its servers: see `locations.with_servers`."""
    if (installation := await schema.read_installation(settings)) is None:
        raise schema.not_initialised("core")
    try:
        draft = _start_draft(folder)
        try:
            async with cut(locations.every(settings, installation.shards), installation) as taken:
                await asyncio.to_thread(_dump_all, taken, draft)
            # A file is in the store before any database names it, so it is copied afterwards.
            await asyncio.to_thread(_copy_store, store_of(settings), draft)
            return await asyncio.to_thread(_finish, draft, folder, taken, installation.shards)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise Unavailable("backup_failed", f"No backup was made in {folder}: {error}") from error


def store_of(settings: Settings) -> Store:
    return open_store(settings.store_url or str(settings.data_dir.resolve() / "store"))


def _start_draft(folder: Path) -> Path:
    if folder.exists():
        raise Conflict("backup_exists", f"{folder} exists. Name a new folder for each backup.")
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(".draft", f".{folder.name}.", folder.parent))


def _dump_all(taken: dict[Location, Snapshot], draft: Path) -> None:
    programs = {
        major: postgres_folder(major) for major in {s.dump.postgres for s in taken.values()}
    }

    def dump(location: Location) -> None:
        snapshot, file = taken[location], draft / manifest.dump_name(location.name)
        dumps.dump(programs[snapshot.dump.postgres], location, snapshot.name, file)

    with ThreadPoolExecutor(DATABASES_AT_ONCE) as threads:
        list(threads.map(dump, taken))


def _copy_store(store: Store, draft: Path) -> None:
    for name in store.names():
        copy = draft / manifest.STORE / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(store.read(name))


def _finish(draft: Path, folder: Path, taken: dict[Location, Snapshot], shards: int) -> Manifest:
    files = sorted(path for path in draft.rglob("*") if path.is_file())
    made = Manifest(
        manifest.FORMAT,
        secrets.token_hex(8),
        version("matchday"),
        min(snapshot.taken_at for snapshot in taken.values()),
        shards,
        {location.name: snapshot.dump for location, snapshot in taken.items()},
        {path.relative_to(draft).as_posix(): manifest.hash_of(path) for path in files},
    )
    (draft / manifest.NAME).write_bytes(msgspec.json.format(msgspec.json.encode(made)))
    for path in (*draft.rglob("*"), draft):
        path.chmod(0o700 if path.is_dir() else 0o600)
        _flush(path)
    draft.rename(folder)
    _flush(folder.parent)
    return made


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
