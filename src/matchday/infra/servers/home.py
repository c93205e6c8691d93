"""A private server's folder, and the place where its socket goes."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from matchday.engine.errors import Unavailable
from matchday.infra.servers import locks

# A socket's whole path has 103 bytes on macOS, and clients disagree on how a URL escapes it.
FIT_FOR_SOCKETS = re.compile(r"[\w./-]{1,80}", re.ASCII)

# Not TMPDIR: that can be long itself, and differs between processes that share a server.
SHORT_FOLDER = Path("/tmp")

# Any of these shows that Matchday made the folder, even in a backup that left out lock files.
OWN_NAMES = ("running.lock", "server.log", "cluster")


@dataclass(frozen=True, slots=True)
class Home:
    folder: Path
    label: str
    """Marks the server's processes. It differs for a copy of the folder."""

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    @property
    def running_lock(self) -> Path:
        return self.folder / "running.lock"

    @property
    def sockets(self) -> Path:
        fits = FIT_FOR_SOCKETS.fullmatch(str(self.folder))
        return (self.folder if fits else SHORT_FOLDER / self.label) / "run"


def open_home(data_dir: Path, name: str) -> Home:
    folder = data_dir.resolve() / name
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _refuse_foreign(folder)
        make_private(folder)
        with locks.opened(folder / "running.lock") as descriptor:
            # A running server keeps this file open, so no other file can get its number.
            identity = os.fstat(descriptor)
    except OSError as error:
        raise Unavailable(
            "data_folder_unusable", f"Cannot use {error.filename} for data: {error.strerror}."
        ) from error
    return Home(folder, f"matchday-{identity.st_dev:x}-{identity.st_ino:012x}")


def make_private(folder: Path) -> None:
    """Have a folder that only this user can enter. Sockets in it need no password."""
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.geteuid():
        raise Unavailable(
            "folder_not_owned",
            f"{folder} belongs to the user with id {found.st_uid}. Run Matchday as that user.",
        )
    folder.chmod(folder.stat().st_mode & stat.S_IRWXU)


def _refuse_foreign(folder: Path) -> None:
    """Starting a server replaces things in its folder, so the folder must not be someone's own."""
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if names and names.isdisjoint(OWN_NAMES):
        raise Unavailable(
            "data_folder_unusable",
            f"{folder} holds files that are not Matchday's. Choose another data folder.",
        )
