"""The user that PostgreSQL runs as. It refuses root, so root lends it `nobody`."""

import os
import pwd
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matchday.engine.errors import Unavailable

# A group that systems leave unassigned. Linux lets a process look into another only if user and
# group both match, so this shuts out whatever else runs as nobody.
PRIVATE_GROUP = 65533


def is_root() -> bool:
    return os.geteuid() == 0


def credentials() -> dict[str, Any]:
    """Arguments for `subprocess` that run a program as the server's user."""
    if not is_root():
        return {}
    return {"user": pwd.getpwnam("nobody").pw_uid, "group": PRIVATE_GROUP, "extra_groups": []}


def check_available() -> None:
    """Root needs Linux's /proc, and the right to change user, which some containers withhold."""
    if not is_root():
        return
    try:
        subprocess.check_call(["/bin/sh", "-c", "test -d /proc/self/fd"], **credentials())
    except (OSError, KeyError, subprocess.CalledProcessError) as error:
        raise Unavailable(
            "root_unsupported",
            "PostgreSQL refuses to run as root, and this system cannot run it as the user nobody. "
            "Run Matchday as an ordinary user.",
        ) from error


@contextmanager
def lent(folder: Path) -> Iterator[tuple[str, int]]:
    """Give the server a folder: the path for it to use, and a descriptor for it to inherit.

    The path goes through the descriptor, so the folders above, /root among them, can stay shut.
    """
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if is_root():
            _hand_over(folder, credentials()["user"])
        # Copying a folder often opens it up, and PostgreSQL then refuses it.
        os.fchmod(descriptor, 0o700)
        yield (f"/proc/self/fd/{descriptor}" if is_root() else str(folder)), descriptor
    finally:
        os.close(descriptor)


def _hand_over(folder: Path, user: int) -> None:
    if folder.stat().st_uid != user:
        # The folder itself goes last, so that an interrupted hand-over is done again.
        for path in [*folder.rglob("*"), folder]:
            os.chown(path, user, PRIVATE_GROUP, follow_symlinks=False)
