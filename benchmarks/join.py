"""Single joins over HTTP on 256 connections: a mega contest, plus head-to-heads."""

import re
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import load, rig
from benchmarks.result import Result, require
from matchday.app.matchday import Matchday
from matchday.cli.commands.serve import PROCESSES
from matchday.contests.joining import Join, Wish
from matchday.contests.templates import Offer, publish_templates
from matchday.engine.prizes import Tier
from matchday.engine.terms import Terms
from matchday.infra import locations
from matchday.infra.servers import postgres_program
from matchday.infra.settings import Settings
from matchday.simulation import crowd
from matchday.simulation.teams import draw_lineups
from matchday.teams.picks import decode

USERS = 100_000
FEE = 4_900
WARM_UP_SECONDS = 0.5
BASKET = 20
STARTING_SECONDS = 1  # One process answers before the other is up.


@dataclass(frozen=True)
class Rush:
    """The requests for one match."""

    singles: list[bytes]
    baskets: list[bytes]  # Each joins twenty head-to-heads at once.


def run(quick: bool, seed: int) -> Result:
    seconds = 3 if quick else 10
    details: dict[str, float | str] = {}
    with rig.installation() as settings:
        ours, theirs = rig.within(settings, lambda matchday: _prepare(matchday, quick, seed))
        shard_url = locations.shards(settings, 1)[0].url
        with rig.serving(settings, PROCESSES) as port:
            time.sleep(STARTING_SECONDS)
            waiting = iter(ours.singles)
            details["ours, in its first second on empty tables"] = _describe(
                _rush(port, waiting, 1)
            )
            measured = _rush(port, waiting, seconds)
            details["ours"] = _describe(measured)
            baskets = _rush(port, ours.baskets, 1)
            details[f"ours, {BASKET} entries a request"] = (
                f"{baskets.per_second * BASKET:,.0f} entries/s"
            )
        baselines, waiting = [], iter(theirs.singles)
        for workers in (2,) if quick else (1, 2):
            command = (
                f"-m uvicorn benchmarks.join_baseline:app --workers {workers} --log-level error"
            )
            with rig.listening(settings, *command.split()) as port:
                time.sleep(STARTING_SECONDS)
                _rush(port, waiting, WARM_UP_SECONDS)
                baselines.append(_rush(port, waiting, seconds))
            details[f"baseline, {workers} processes"] = _describe(baselines[-1])
        rig.audit(settings)
        details["pgbench, one function call per join"] = (
            f"{_pgbench(settings, shard_url, 2):,.0f}/s"
        )
    baseline = max(baselines, key=lambda each: each.per_second)
    details["p99, the baseline's over ours"] = round(baseline.p99_ms / measured.p99_ms, 1)
    ratio = measured.per_second / baseline.per_second
    return Result("joins/s", measured.per_second, baseline.per_second, ratio, details)


def _rush(port: int, requests: Iterable[bytes], seconds: float) -> load.Measured:
    measured = load.send(port, requests, seconds)
    require(set(measured.statuses) == {201}, f"joins were refused: {measured.statuses}")
    return measured


def _describe(measured: load.Measured) -> str:
    return (
        f"{measured.per_second:,.0f}/s, p50 {measured.p50_ms:.0f} ms, p99 {measured.p99_ms:.0f} ms"
    )


async def _prepare(matchday: Matchday, quick: bool, seed: int) -> tuple[Rush, Rush]:
    """The same users have a match on each side. Nobody has joined anything yet."""
    fixture, chance = rig.fixture(seed), np.random.default_rng(seed)
    user_ids = await crowd.sign_up(matchday, USERS, 100 * FEE)
    tokens = {each: f"Bearer {matchday.tokens.issue(each).token}" for each in user_ids}
    lineups = [row.tobytes() for row in draw_lineups(fixture, 10_000, chance)]

    async def prepare(key: str, teams: int) -> Rush:
        match = await crowd.publish(matchday, fixture, key)
        picks = [decode(match, lineup) for lineup in lineups]
        await crowd.all_at_once(
            ((user_id, team) for team in range(1, teams + 1) for user_id in user_ids),
            lambda pair: matchday.teams.save(
                pair[0], match.id, pair[1], picks[sum(pair) % len(picks)]
            ),
        )
        mega, duel = await publish_templates(matchday.resources, None, match.id, _offers())
        wishes = [Wish(duel.id, 1), *(Wish(mega.id, team + 1) for team in range(teams))]

        def request(user_id: int, *wanted: Wish) -> bytes:
            key = uuid.UUID(bytes=chance.bytes(16)).hex
            headers = {"Authorization": tokens[user_id], "Idempotency-Key": key}
            body = msgspec.json.encode(Join(list(wanted)))
            return load.request("POST", f"/v1/matches/{match.id}/entries", body, headers)

        singles = [request(user_id, wish) for user_id in user_ids for wish in wishes]
        baskets = [request(user_id, *[wishes[0]] * BASKET) for user_id in user_ids[:5_000]]
        return Rush([singles[index] for index in chance.permutation(len(singles))], baskets)

    return await prepare("ours", 1 if quick else 3), await prepare("baseline", 1)


def _offers() -> list[Offer]:
    spots = 2_000_000
    prizes = (Tier(1, spots // 2, 8_000),)
    mega = Terms(fee=FEE, spots=spots, pool=spots * 4_000, prizes=prizes, kind="guaranteed")
    duel = Terms(fee=FEE, spots=2, pool=9_000, prizes=(Tier(1, 1, 9_000),))
    return [
        Offer(name="Mega", terms=mega, max_per_user=20),
        Offer(name="Head-to-head", terms=duel, max_contests=spots),
    ]


def _pgbench(settings: Settings, shard_url: str, seconds: int) -> float:
    """What PostgreSQL alone does with a transaction per join: no HTTP, no checks."""
    function = """
        CREATE FUNCTION bare_join(who bigint) RETURNS void LANGUAGE plpgsql AS $$
        DECLARE entry bigint := -nextval('entry_blocks');
        BEGIN
            UPDATE wallets SET deposit = deposit - 1 WHERE user_id = who AND deposit > 0;
            INSERT INTO ledger
                (user_id, reason, reference, source, target, amount, currency, match_id)
            VALUES (who, 'fee', entry, 'deposit', 'escrow', 1, 'coins', 0);
            INSERT INTO entries (
                match_id, user_id, id, template_id, contest, team,
                bonus, deposit, winnings, currency
            )
            VALUES (0, who, entry, 0, 1, 1, 0, 1, 0, 'coins');
        END $$
    """
    rig.within(settings, lambda matchday: matchday.resources.shards[0].fetch(function))
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "join.sql")
        script.write_text(f"\\set who random(1, {USERS})\nSELECT bare_join(:who);\n")
        options = f"-n -M prepared -c 32 -T {seconds} -f".split()
        command = [str(postgres_program("pgbench")), *options, str(script), shard_url]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"tps = ([\d.]+)", report)[0])
