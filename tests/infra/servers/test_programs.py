import socket
import tempfile
from pathlib import Path

import pytest
import redis

from matchday.engine.errors import Invalid, Unavailable
from matchday.infra.servers import (
    postgres_program,
    private_postgres,
    private_valkey,
    programs,
    valkey_program,
)


@pytest.fixture
def bare_machine(monkeypatch):
    """No servers and an empty cache, in a folder that root's server user can enter too."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name).resolve()
        folder.chmod(0o755)
        monkeypatch.setattr(programs, "VERSIONED_FOLDERS", [f"{folder.relative_to('/')}/pg*"])
        monkeypatch.setenv("PATH", str(folder / "bin"))
        monkeypatch.setenv("MATCHDAY_CACHE_DIR", str(folder / "cache"))
        monkeypatch.delenv("MATCHDAY_POSTGRES_PROGRAMS", raising=False)
        yield folder


@pytest.fixture
def offline(monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{refusing.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        yield


def pretend(folder, banner, *names):
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    for name in names:
        (folder / name).write_text(f"#!/bin/sh\necho '{banner}'\n")
        (folder / name).chmod(0o755)
    return folder


def pretend_postgres(folder, major):
    return pretend(folder, f"postgres (PostgreSQL) {major}.2", "postgres", "initdb")


def test_the_newest_postgres_is_found_off_path_unless_another_is_kept_or_chosen(
    bare_machine, monkeypatch
):
    pretend_postgres(bare_machine / "bin", 14)
    older, newer = (pretend_postgres(bare_machine / f"pg{major}", major) for major in (15, 17))

    assert postgres_program("pgbench") == newer / "pgbench"
    assert programs.postgres_folder(kept_major=15) == older
    for choice in ("15", str(older)):
        monkeypatch.setenv("MATCHDAY_POSTGRES_PROGRAMS", choice)
        assert postgres_program("pgbench") == older / "pgbench"


def test_redis_serves_when_valkey_is_missing_or_too_old(bare_machine):
    pretend(bare_machine / "bin", "Valkey server v=6.2.0 sha=0", "valkey-server")
    pretend(bare_machine / "bin", "Redis server v=7.0.15 sha=0", "redis-server")
    assert valkey_program("benchmark") == bare_machine / "bin/redis-benchmark"


@pytest.mark.parametrize("choice", ["14", "/nowhere", "latest"])
def test_a_choice_that_cannot_work_is_refused(monkeypatch, choice):
    monkeypatch.setenv("MATCHDAY_POSTGRES_PROGRAMS", choice)
    with pytest.raises(Invalid, match=f"MATCHDAY_POSTGRES_PROGRAMS is {choice}"):
        postgres_program("postgres")


def test_a_data_folder_keeps_its_major_version(data_dir, monkeypatch):
    kept = int((data_dir / "postgres/cluster/PG_VERSION").read_text())
    monkeypatch.setenv("MATCHDAY_POSTGRES_PROGRAMS", str(kept + 1))
    with pytest.raises(Invalid, match=f"holds a PostgreSQL {kept}"), private_postgres(data_dir):
        pass


def test_a_missing_server_is_installed_once_even_over_an_interrupted_install(
    bare_machine, tmp_path, capfd
):
    half_written = bare_machine / "cache/valkey-server/bin/valkey-server"
    half_written.parent.mkdir(parents=True)
    half_written.touch()

    for _ in range(2):
        with private_valkey(tmp_path) as valkey:
            assert redis.from_url(valkey.url).ping()

    output, errors = capfd.readouterr()
    assert output == ""
    assert errors.count("Installing valkey-server from conda-forge") == 1


def test_offline_the_error_names_the_version_to_install(data_dir, bare_machine, offline):
    kept = int((data_dir / "postgres/cluster/PG_VERSION").read_text())
    advice = f"apt install postgresql-{kept}"
    with pytest.raises(Unavailable, match=advice), private_postgres(data_dir):
        pass
