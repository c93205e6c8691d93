"""Single joins over HTTP on 256 connections: a mega contest, plus head-to-heads.

The contests are for cash, so every join checks region, age and identity. One user in five also has
a spending limit.
"""

import re
import subprocess
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import load, rig, rivalry
from benchmarks.result import Result
from matchday.app.matchday import Matchday
from matchday.contests.joining import Join, Wish
from matchday.contests.templates import Offer, publish_templates
from matchday.engine.prizes import Tier
from matchday.engine.terms import Terms
from matchday.infra import answers, locations
from matchday.infra.servers import postgres_program
from matchday.infra.settings import Settings
from matchday.infra.settings.money import CashRules
from matchday.simulation import crowd
from matchday.simulation.teams import draw_lineups
from matchday.teams.picks import decode
from matchday.wallet.grants import Grant

USERS = 100_000
FEE = 4_900
CASH = "INR"
BASKET = 20


@dataclass(frozen=True)
class Rush:
    """The requests for one match."""

    singles: list[bytes]
    baskets: list[bytes]  # Each joins twenty head-to-heads at once.


def run(quick: bool, seed: int) -> Result:
    seconds = 3 if quick else 10
    details: dict[str, float | str] = {}
    with rig.installation(cash={CASH: CashRules.model_validate({"regions": ["IN"]})}) as settings:
        ours, theirs = rig.within(settings, lambda matchday: _prepare(matchday, quick, seed))
        shard_url = locations.shards(settings, 1)[0].url
        with rivalry.ours(settings) as port:
            waiting = iter(ours.singles)
            details["ours, in its first second on empty tables"] = rivalry.describe(
                rivalry.rush(port, waiting, 201, 1)
            )
            measured = rivalry.rush(port, waiting, 201, seconds)
            details["ours"] = rivalry.describe(measured)
            baskets = rivalry.rush(port, ours.baskets, 201, 1)
            details[f"ours, {BASKET} entries a request"] = (
                f"{baskets.per_second * BASKET:,.0f} entries/s"
            )
        baseline = rivalry.usual(settings, theirs.singles, 201, seconds, quick, details)
        rig.audit(settings)
        details["pgbench, one function call per join"] = (
            f"{_pgbench(settings, shard_url, 2):,.0f}/s"
        )
    details["p99, the baseline's over ours"] = round(baseline.p99_ms / measured.p99_ms, 1)
    ratio = measured.per_second / baseline.per_second
    return Result("joins/s", measured.per_second, baseline.per_second, ratio, details)


async def _prepare(matchday: Matchday, quick: bool, seed: int) -> tuple[Rush, Rush]:
    """The same users have a match on each side. Nobody has joined anything yet."""
    fixture, chance = rig.fixture(seed), np.random.default_rng(seed)
    user_ids = await _sign_up(matchday)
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


async def _sign_up(matchday: Matchday) -> list[int]:
    user_ids, grant = await crowd.sign_up(matchday, USERS, 0), Grant(100 * FEE, CASH)
    await crowd.all_at_once(
        user_ids, lambda each: matchday.money.grants.give(answers.ask(each, "seed"), None, grant)
    )
    async with matchday.resources.shards[0].transaction() as connection:
        await connection.execute(
            f"""
            INSERT INTO profiles (user_id, born_on, region, is_verified, has_limits)
            SELECT DISTINCT user_id, date '1990-01-01', 'IN-KA', true, user_id % 5 = 0 FROM wallets;
            INSERT INTO limits (user_id, kind, currency, days, amount)
            SELECT user_id, 'spending', '{CASH}', 7, {100 * FEE} FROM profiles WHERE has_limits
            """
        )
    return user_ids


def _offers() -> list[Offer]:
    spots = 2_000_000
    prizes = (Tier(1, spots // 2, 8_000),)
    mega = Terms(
        fee=FEE, spots=spots, pool=spots * 4_000, prizes=prizes, kind="guaranteed", currency=CASH
    )
    duel = Terms(fee=FEE, spots=2, pool=9_000, prizes=(Tier(1, 1, 9_000),), currency=CASH)
    return [
        Offer(name="Mega", terms=mega, max_per_user=20),
        Offer(name="Head-to-head", terms=duel, max_contests=spots),
    ]


def _pgbench(settings: Settings, shard_url: str, seconds: int) -> float:
    """What PostgreSQL alone does with a transaction per join: no HTTP, no checks."""
    function = f"""
        CREATE FUNCTION bare_join(who bigint) RETURNS void LANGUAGE plpgsql AS $$
        DECLARE entry bigint := -nextval('entry_blocks');
        BEGIN
            UPDATE wallets SET deposit = deposit - 1
            WHERE user_id = who AND currency = '{CASH}' AND deposit > 0;
            INSERT INTO ledger
                (user_id, reason, reference, source, target, amount, currency, match_id)
            VALUES (who, 'fee', entry, 'deposit', 'escrow', 1, '{CASH}', 0);
            INSERT INTO entries (
                match_id, user_id, id, template_id, contest, team,
                bonus, deposit, winnings, currency
            )
            VALUES (0, who, entry, 0, 1, 1, 0, 1, 0, '{CASH}');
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
