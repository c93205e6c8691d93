import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from matchday.infra.servers import private_postgres


class Holder(subprocess.Popen):
    """Another process that uses both servers, in a process group of its own like a shell's job."""

    def __init__(self, *arguments):
        super().__init__(
            [sys.executable, "-m", "tests.infra.servers.holder", *map(str, arguments)],
            cwd=Path(__file__).parents[3],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def urls(self):
        return json.loads(self.stdout.readline())

    def leave(self):
        self.stdin.close()
        assert self.wait() == 0


@pytest.fixture
def hold():
    with ExitStack() as holders:
        yield lambda *arguments: holders.enter_context(Holder(*arguments))


@pytest.fixture(scope="package")
def used_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("used")
    with private_postgres(folder):
        pass
    return folder


@pytest.fixture
def data_dir(used_folder, tmp_path):
    """A data folder restored from a copy, which is quicker than creating a cluster."""
    yield shutil.copytree(used_folder, tmp_path / "data")
    shutil.rmtree(tmp_path / "data", ignore_errors=True)
