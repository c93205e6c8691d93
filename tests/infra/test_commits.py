"""What an acknowledgement is worth when PostgreSQL has a standby."""

import asyncio
import subprocess
import tempfile
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import pytest

from faults.rig.servers import Postgres
from matchday.app.matchday import open_matchday
from matchday.engine.errors import Unavailable
from matchday.infra import schema
from matchday.infra.database import Database
from matchday.infra.servers import account, postgres_program
from matchday.infra.settings import Settings
from matchday.matches.deadlines import close_match
from tests.world import World, until

WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:  # Short enough for a socket's path.
        yield Path(name)


@pytest.fixture
async def primary(folder):
    postgres = Postgres(folder / "primary")
    async with postgres.running():
        yield postgres


@pytest.fixture
async def admin(primary):
    async with Database("admin", primary.server.url("postgres"), 3) as database:
        yield database


async def require_standby(admin, names):
    await admin.fetch(f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
    await admin.fetch("SELECT pg_reload_conf()")
    query = "SELECT current_setting('synchronous_standby_names') = $1"
    await until(lambda: admin.fetchval(query, names))
    await admin.fetch("CHECKPOINT")  # It is the checkpointer that tells the sessions.


@contextmanager
def standby_of(primary, cluster):
    """A copy that follows whatever listens in its own folder, on the port 1."""
    copy = [postgres_program("pg_basebackup"), "--checkpoint=fast", "--no-sync", "-D", cluster]
    subprocess.run([*copy, "-d", primary.server.url("postgres")], check=True)
    (cluster / "standby.signal").touch()
    with account.lent(cluster) as (path, descriptor):
        options = ["-k", path, "-p", "2", "--listen_addresses=", "--wal_retrieve_retry_interval=50"]
        options += [f"--primary_conninfo=host={path} port=1 user=matchday"]
        process = subprocess.Popen(
            [postgres_program("postgres"), "-D", path, *options],
            cwd="/",
            pass_fds=[descriptor],
            **account.credentials(),
        )
    try:
        yield lambda database: f"postgresql://matchday@/{database}?host={cluster}&port=2"
    finally:
        process.send_signal(primary.server.abort_signal)
        process.wait()


@pytest.mark.parametrize("is_guarded", [True, False], ids=["guarded", "control"])
async def test_a_commit_that_waits_for_the_standby_is_never_cancelled(
    admin, monkeypatch, is_guarded
):
    """Cancelled, it would show its rows to others, who would then act on what no standby has."""
    await admin.fetch("CREATE TABLE paid (amount integer)")
    await require_standby(admin, "absent")
    if not is_guarded:
        monkeypatch.setattr(Database, "_commit", lambda _, connection: connection.execute("COMMIT"))

    async def pay():
        async with admin.transaction() as connection:
            await connection.execute("INSERT INTO paid VALUES (1)")

    paying = asyncio.create_task(pay())
    await until(lambda: admin.fetchval(WAITING))
    paying.cancel()
    await asyncio.wait([paying], timeout=0.5 if is_guarded else None)
    assert await admin.fetchval("SELECT count(*) FROM paid") == (0 if is_guarded else 1)
    assert paying.done() != is_guarded

    await require_standby(admin, "")
    with pytest.raises(asyncio.CancelledError):
        await paying
    assert await admin.fetchval("SELECT count(*) FROM paid") == 1


@pytest.mark.parametrize("is_synchronous", [True, False], ids=["synchronous", "control"])
async def test_a_promoted_standby_has_every_acknowledged_write(
    servers, folder, primary, admin, is_synchronous
):
    settings = Settings.model_construct(
        data_dir=folder, database_url=primary.server.url("matchday"), valkey_url=servers.valkey_url
    )
    await schema.migrate(settings, create=True)
    # An operator's wish for speed must not turn the wait off.
    await admin.fetch("ALTER ROLE matchday SET synchronous_commit = off")
    socket, acknowledged = folder / "standby" / ".s.PGSQL.1", []

    async def join(user):
        await world.join(user, duel)
        acknowledged.append(user)

    async def close():
        await close_match(world.resources, None, match.id)
        acknowledged.append("closed")

    with standby_of(primary, socket.parent) as url_of:
        async with AsyncExitStack() as stack:
            world = World(await stack.enter_async_context(open_matchday(settings)))
            async with primary.wire.listening(socket):
                socket.chmod(0o777)
                await require_standby(admin, "*")
                match, other = await world.match(), await world.match()
                duel = await world.template(other)
                early, late = await world.users(2, other)
                await join(early)
                await require_standby(admin, "*" if is_synchronous else "")
            # The standby is now cut off, and falls behind.
            writes = asyncio.gather(join(late), close(), return_exceptions=True)

            async def all_have_gone_as_far_as_they_can():
                return writes.done() or await admin.fetchval(WAITING) == 2

            await until(all_have_gone_as_far_as_they_can)
            await primary.crash(0)
            assert all(each is None or isinstance(each, Unavailable) for each in await writes)

        async with Database("standby", url_of("postgres"), 2) as standby:
            assert await standby.fetchval("SELECT pg_promote()")
        promoted = settings.model_copy(update={"database_url": url_of("matchday")})
        async with open_matchday(promoted) as matchday:
            kept = [user for (user,) in await World(matchday).rows("SELECT user_id FROM entries")]
            assert (kept, (await matchday.matches.get(match.id)).state) == ([early], "open")
    assert set(acknowledged) == ({early} if is_synchronous else {early, late, "closed"})
