"""Whole matches on two API processes, two workers, two shard servers, Sentinel, Dask and Kafka.

The test's own process only sets the scene and looks on. It runs no job.
"""

import asyncio
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import cycle

import httpx
import msgspec
import pytest

from matchday.engine.bundles import points_from
from matchday.engine.payouts import Verdict, settle
from matchday.feed import providers, versions
from matchday.feed.finality import sign_off
from tests.cluster.broker import Broker
from tests.cluster.servers import LOOPBACK, SentinelValkey, free_port
from tests.races import someone_waits
from tests.world import FIXTURE, environment, until

pytestmark = pytest.mark.cluster

USERS = 120
DUELS = 40  # Too few for everyone, so that a lost claim would show as an entry too many.
PROVIDER = "scores"


@pytest.fixture(scope="module")
def sentinel(tmp_path_factory):
    with closing(SentinelValkey(tmp_path_factory.mktemp("valkey"))) as started:
        yield started


@pytest.fixture(scope="module")
def broker():
    with closing(Broker()) as started:
        started.partitions(f"feed.{PROVIDER}")
        yield started


@pytest.fixture(scope="module")
def settings(install, sentinel, broker, _dask_processes):
    _dask_processes.mend()
    return install(
        **sentinel.settings,
        **broker.settings,
        kafka_feed_providers=[PROVIDER],
        dask_scheduler=_dask_processes.address,
        dask_partition_rows=50,  # The large contest spans three.
    )


@pytest.fixture(scope="module")
def ports(settings):
    """Of the API processes. The workers run beside them."""
    ports = [free_port(), free_port()]
    serving = [["serve", "--no-worker", "--processes=1", f"--port={port}"] for port in ports]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-m", "matchday", *each], env=environment(settings)
                )
            )
            for each in [["worker"], ["worker"], *serving]
        ]
        yield ports
        have_lasted = [process.poll() is None for process in processes]
        for process in processes:
            process.kill()
    assert all(have_lasted)


@pytest.fixture
async def game(ports, world, broker, dask_cluster):
    async with httpx.AsyncClient(timeout=60) as client:
        game = Game(world, client, ports, broker, dask_cluster)
        await game.set_up()
        yield game


class Game:
    def __init__(self, world, client, ports, broker, dask_cluster):
        self.world, self.resources = world, world.resources
        self.receipts, self.refusals = {}, Counter()
        self._client, self._ports = client, cycle(ports)
        self._broker, self._dask = broker, dask_cluster

    async def set_up(self):
        world, core = self.world, self.resources.core
        self._tasks_before = Counter(await asyncio.to_thread(self._dask.finished))
        self.match = match = await world.match()
        if PROVIDER not in [each.name for each in await providers.list_providers(core)]:
            await providers.add_provider(core, None, PROVIDER, uses_our_ids=True)
        await providers.assign(self.resources, None, match.id, [PROVIDER])
        prizes = (3001, 1502, 701, *[103] * 40)
        self.large = await world.template(match, spots=200, prizes=prizes, kind="guaranteed")
        self.duel = await world.template(match, max_contests=DUELS)
        (twins,) = world.picks(match)  # So that ties span partitions.
        self.users = await world.users(USERS - 30, match) + await world.users(
            30, match, picks=twins
        )

    async def call(self, method, path, user, key=None, **options):
        """As through a load balancer, and sent again for as long as the answer says so."""

        async def send():
            url = f"http://{LOOPBACK}:{next(self._ports)}/v1/matches/{self.match.id}{path}"
            with suppress(httpx.TransportError):
                headers = self.world.headers(user, key)
                answer = await self._client.request(method, url, headers=headers, **options)
                if answer.status_code != 503:
                    return answer
            await asyncio.sleep(0.2)
            return None

        return await until(send)

    async def rush(self, users):
        waiting = iter([(user, each) for user in users for each in (self.duel, self.large)])

        async def take_turns():
            for user, template in waiting:
                wish = {"entries": [{"template_id": template.id, "team": 1}]}
                answer = await self.call("POST", "/entries", user, f"{template.id}", json=wish)
                if answer.status_code == 201:
                    (entry,) = answer.json()["entries"]
                    self.receipts[entry["id"]] = entry["contest"]
                else:
                    self.refusals[answer.json()["code"]] += 1

        await asyncio.gather(*(take_turns() for _ in range(8)))

    async def feed(self, events):
        """Through Kafka, and wait until a worker has made a points version of it."""
        before = await versions.latest(self.resources.core, self.match.id)
        message = msgspec.json.encode({"match_id": self.match.id, "events": events})
        self._broker.send(f"feed.{PROVIDER}", message)

        async def scored():
            self.version = await versions.latest(self.resources.core, self.match.id)
            return self.version.number > before.number

        await until(scored)

    async def sign_off(self):
        await sign_off(self.resources, None, self.match.id, self.version.number)

    async def check(self):
        world, match = self.world, self.match
        await world.reaches(world.matchday.settling.pipeline, match.id)
        assert self.refusals == {"contest_full": USERS - 2 * DUELS}
        held = await world.rows("SELECT id, contest FROM entries WHERE match_id = $1", match.id)
        assert dict(held) == self.receipts

        expected = await self._in_one_process()
        query = "SELECT entry_id, (rank, amount) FROM outcomes WHERE match_id = $1"
        assert dict(await world.rows(query, match.id)) == expected
        assert len(expected) == USERS + 2 * DUELS
        board = f"/contests/{self.large.id}/1/leaderboard"
        for _each_api_process in range(2):
            answer = await self.call("GET", board, self.users[0], follow_redirects=True)
            places = answer.json()["places"]
            assert len(places) == 100
            assert [each["rank"] for each in places] == [expected[p["entry_id"]][0] for p in places]

        # Were Dask not used, the workers would quietly have done it all themselves.
        tasks = Counter(await asyncio.to_thread(self._dask.finished)) - self._tasks_before
        assert tasks["read_shard"] >= 2
        assert tasks["settle_partition"] >= 4
        await self._check_events(expected)
        # The audit also makes the field again from the rows, in this process.
        assert await world.breaches() == []

    async def _in_one_process(self):
        """Each entry's rank and payout."""
        field = (await self.world.matchday.fields.get(self.match.id)).field
        number = self.version.number
        lines = await versions.stat_lines_of(self.resources.core, self.match.id, number)
        paid = settle(field, Verdict(number, False, []), points_from(field.header, lines))
        outcomes = zip(paid.ranks.tolist(), paid.amounts.tolist(), strict=True)
        return dict(zip(field.entry_ids.tolist(), outcomes, strict=True))

    async def _check_events(self, expected):
        async def seen(name, count):
            async def all_have_come():
                found = await self._broker.events(name)
                found = [each for each in found if each["match_id"] == self.match.id]
                return len(found) >= count and found

            return await until(all_have_come)

        joined = await seen("entry.joined", len(expected))
        assert sorted((e["entry_id"], e["contest"]) for e in joined) == sorted(
            self.receipts.items()
        )
        settled = await seen("entry.settled", len(expected))
        outcomes = sorted((each["entry_id"], (each["rank"], each["prize"])) for each in settled)
        assert outcomes == sorted(expected.items())
        changed = await seen("points.changed", self.version.number)
        assert [each["version"] for each in changed] == [*range(1, self.version.number + 1)]
        for name in ("match.closed", "match.sealed", "points.final", "match.settled"):
            assert len(await seen(name, 1)) == 1


async def test_a_cluster_gives_the_ranks_and_payouts_of_one_process(game):
    await game.rush(game.users)
    await game.world.seal(game.match)
    await game.feed(FIXTURE.events)
    await game.sign_off()
    await game.check()


async def test_it_still_does_when_valkey_a_dask_worker_and_a_shard_fail(
    game, sentinel, dask_cluster, shard_servers
):
    await game.rush(game.users[:20])
    await asyncio.to_thread(sentinel.stop_replicating)
    rush = asyncio.create_task(game.rush(game.users[20:]))
    await until(lambda: len(game.receipts) > 80)
    counters = game.resources.valkey.key(f"spots:{{{game.match.id}}}")
    assert sentinel.replica.hgetall(counters) != sentinel.primary.hgetall(counters)
    sentinel.fail_over()
    assert not rush.done()
    await rush

    await game.world.seal(game.match)
    await game.feed(FIXTURE.events[:100])
    await asyncio.to_thread(dask_cluster.kill_worker)
    await game.feed(FIXTURE.events[100:])

    # Its wallets are held, so that the shard dies inside a batch of prizes, with the other paid.
    paid, dying = game.resources.shards
    count_paid = "SELECT count(*) FROM outcomes WHERE match_id = $1"
    async with dying.dedicated() as holder:
        await holder.execute("BEGIN; SELECT FROM wallets FOR UPDATE")
        await game.sign_off()
        await until(lambda: paid.fetchval(count_paid, game.match.id))
        await someone_waits(dying)
        assert await dying.fetchval(count_paid, game.match.id) == 0
        await asyncio.to_thread(shard_servers[1].kill)
    await asyncio.to_thread(shard_servers[1].start)
    await game.check()
