"""Ways to look at the servers from outside."""

import asyncio
import time
from contextlib import suppress

import asyncpg
import psutil


def sql(url, statement):
    async def run():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetchval(statement)
        finally:
            await connection.close()

    return asyncio.run(run())


def processes(server):
    """The server's live processes."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if server.home.label in str(process.info["cmdline"])
    ]


def postmaster(postgres):
    return psutil.Process(int((postgres.cluster / "postmaster.pid").read_text().split()[0]))


def kill_all(server):
    for process in processes(server):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not processes(server))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.005)
