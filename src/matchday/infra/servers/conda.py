"""Installs a server from conda-forge into a cache, once for all data folders."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from matchday.engine.errors import Unavailable
from matchday.infra.servers import account, locks

CACHE_VARIABLE = "MATCHDAY_CACHE_DIR"


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).expanduser().resolve()
    # Root's PostgreSQL runs as another user, who could not reach programs in root's home.
    if account.is_root():
        return platformdirs.site_cache_path("matchday")
    return platformdirs.user_cache_path("matchday")


def installed(package: str, major: int | None, *, by_hand: str) -> Path:
    """The folder of the package's programs. `by_hand` tells an offline user what to do."""
    name = f"{package}-{major}" if major else package
    prefix = cache_folder() / name
    # Programs have their prefix written into them, so it cannot be renamed into place.
    whole = prefix / ".whole"
    if whole.exists():
        return prefix / "bin"
    try:
        _make_reachable(prefix.parent)
        with locks.exclusive(prefix.with_name(f"{name}.lock")) as lock:
            if not whole.exists():
                print(f"Installing {name} from conda-forge into {prefix}", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                _install(f"{package} {major}.*" if major else package, prefix, lock)
                whole.touch()
    except OSError as error:
        is_locked_out = isinstance(error, PermissionError) or error.errno == errno.EROFS
        raise Unavailable(
            "server_missing",
            f"Could not install {name} from conda-forge: {str(error).rstrip('.')}. "
            f"Install it with {by_hand}, and try again."
            + " Or set MATCHDAY_CACHE_DIR to a folder that you can write to."
            * is_locked_out,
        ) from error
    return prefix / "bin"


def _make_reachable(folder: Path) -> None:
    """Create what is missing of a path, open to the server's user whatever the umask."""
    if not folder.exists():
        _make_reachable(folder.parent)
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)


def _install(requirement: str, prefix: Path, lock: int) -> None:
    """Use a process of its own: the installer's threads and event loop stay out of ours."""
    installer = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("installer.py"), requirement, prefix],
        pass_fds=[lock],
        umask=0o022,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        check=False,
    )
    if installer.returncode:
        raise OSError(" ".join(installer.stderr.split()) or "the installer was stopped")
