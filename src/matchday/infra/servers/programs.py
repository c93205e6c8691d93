"""Finds the servers' programs: the machine's own first, and otherwise conda-forge's."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from matchday.engine.errors import Invalid, Unavailable
from matchday.infra.servers import account, conda

CHOICE_VARIABLE = "MATCHDAY_POSTGRES_PROGRAMS"

OLDEST_POSTGRES = 15
OLDEST_VALKEY = 7
INSTALLED_POSTGRES = 18

# Debian, Red Hat and Homebrew keep each major version in a folder that is not on PATH.
VERSIONED_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
)


def postgres_program(name: str) -> Path:
    """A program that comes with the PostgreSQL a new data folder gets, such as `pgbench`."""
    return postgres_folder() / name


def postgres_folder(kept_major: int | None = None) -> Path:
    """The programs for a cluster of this major version, or for a new one."""
    choice = os.environ.get(CHOICE_VARIABLE, "").strip()
    if choice and not choice.isdecimal():
        folder = Path(choice).expanduser().resolve()
        _check_choice(choice, _postgres_major(folder), kept_major)
        return folder
    if choice:
        _check_choice(choice, int(choice), kept_major)
    wanted = int(choice) if choice else kept_major
    for folder in _postgres_folders():
        major = _postgres_major(folder)
        if major >= OLDEST_POSTGRES and wanted in (None, major):
            return folder
    major = wanted or INSTALLED_POSTGRES
    debian_package = f"postgresql-{wanted}" if wanted else "postgresql"
    by_hand = f"`apt install {debian_package}` or `brew install postgresql@{major}`"
    folder = conda.installed("postgresql", major, by_hand=by_hand)
    if _postgres_major(folder) != major:
        raise Unavailable(
            "server_missing",
            f"{folder} has no PostgreSQL{_for_server_user()}. Delete {folder.parent}, set "
            f"{conda.CACHE_VARIABLE} to another folder, or install it with {by_hand}.",
        )
    return folder


def valkey_program(role: str) -> Path:
    """Valkey's or Redis's `server`, or the `cli` or `benchmark` beside it."""
    for family in ("valkey", "redis"):
        for folder in _path_folders():
            if _major_version(folder / f"{family}-server") >= OLDEST_VALKEY:
                return folder / f"{family}-{role}"
    by_hand = "`apt install valkey-server`, `apt install redis-server` or `brew install valkey`"
    return conda.installed("valkey-server", None, by_hand=by_hand) / f"valkey-{role}"


def _check_choice(choice: str, major: int, kept_major: int | None) -> None:
    if major < OLDEST_POSTGRES:
        raise Invalid(
            "postgres_unusable",
            f"{CHOICE_VARIABLE} is {choice}. It must be a major version, {OLDEST_POSTGRES} or "
            f"later, or a folder with such a version's postgres and initdb{_for_server_user()}.",
        )
    if kept_major not in (None, major):
        raise Invalid(
            "postgres_version_differs",
            f"The data folder holds a PostgreSQL {kept_major} cluster, but {CHOICE_VARIABLE} "
            f"chooses version {major}. Unset it, or use another data folder.",
        )


def _for_server_user() -> str:
    return " that the user nobody can run" if account.is_root() else " that you can run"


def _path_folders() -> list[Path]:
    return [Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()]


def _postgres_folders() -> Iterator[Path]:
    for folder in _path_folders():
        # A link on PATH has its siblings where it points.
        yield Path(os.path.realpath(folder / "postgres")).parent
    for pattern in VERSIONED_FOLDERS:
        yield from sorted(Path("/").glob(pattern), reverse=True)


def _postgres_major(folder: Path) -> int:
    if not os.access(folder / "initdb", os.X_OK):
        return 0
    return _major_version(folder / "postgres", as_server_user=True)


def _major_version(program: Path, *, as_server_user: bool = False) -> int:
    """Zero for a program that is missing or does not run."""
    if not os.access(program, os.X_OK):
        return 0
    try:
        banner = subprocess.check_output(
            [program, "--version"],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **(account.credentials() if as_server_user else {}),
        )
    except (OSError, subprocess.CalledProcessError):
        return 0
    version = re.search(rb"(?:\(PostgreSQL\) | v=)(\d+)", banner)
    return int(version[1]) if version else 0
