import asyncio
import secrets
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from matchday.infra import locations, schema
from tests.cluster.broker import Broker
from tests.cluster.servers import SentinelValkey, postgres_in


@pytest.fixture(scope="session")
def room(servers):
    """Makes folders for more servers, on the same fast disk as the first."""
    return lambda: Path(tempfile.mkdtemp(dir=servers.data_dir))


@pytest.fixture(scope="session")
def shard_servers(room):
    with postgres_in(room()) as zero, postgres_in(room()) as one:
        yield [zero, one]


@pytest.fixture(scope="session")
def install(servers, shard_servers, room):
    """Makes an installation with each shard on a server of its own, and returns its settings."""

    def install(**overrides):
        name = f"cluster_{secrets.token_hex(8)}"
        for server in shard_servers:
            server.start()
        chosen = {
            "data_dir": room(),
            "database_url": locations.with_database(servers.database_url, name),
            "shard_urls": [server.url(name) for server in shard_servers],
        }
        settings = servers.model_copy(update=chosen | overrides)
        asyncio.run(schema.migrate(settings, create=True))
        return settings

    return install


@pytest.fixture
def sentinel(tmp_path):
    with closing(SentinelValkey(tmp_path)) as started:
        yield started


@pytest.fixture
def broker():
    with closing(Broker()) as started:
        yield started
