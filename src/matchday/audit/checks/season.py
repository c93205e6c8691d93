"""Checks of season play: frozen picks, exact ranks and totals, and rewards against the ledger."""

from collections.abc import AsyncIterator
from contextlib import suppress

import numpy as np

from matchday.audit.checks.money import GUARDS
from matchday.audit.findings import Finding, Query, ask, finding
from matchday.infra.database import Database
from matchday.infra.resources import Resources
from matchday.infra.settings.money import COINS
from matchday.season import results
from matchday.season.catalog import GAMEWEEK_BITS, from_scope, scope
from matchday.season.results import Dropped, Result, Rows
from matchday.season.seasons import list_seasons
from matchday.wallet.rewards import INSTALMENT_BITS

FROZEN = Query(
    "P4",
    "No squad changed after its gameweek closed",
    f"""
    SELECT format('manager %s of season %s in gameweek %s', manager, season_id, gameweek)
    FROM weeks JOIN gates ON scope = season_id::bigint << {GAMEWEEK_BITS} | gameweek
    WHERE saved_at > closed_at
    """,
)
DECIDED = Query(
    "P8",
    "Rewards come from final runs that scored or excluded everyone, and are paid in full",
    """
    SELECT format('run %s was not final', id) FROM runs
    WHERE id IN (SELECT run_id FROM rewards) AND NOT (inputs ->> 'is_final')::boolean
    UNION ALL
    SELECT format('run %s left manager %s unscored', run_id, manager)
    FROM faults JOIN results USING (run_id)
    LEFT JOIN exclusions USING (season_id, gameweek, manager)
    WHERE reason IS NULL AND run_id IN (SELECT run_id FROM rewards)
    UNION ALL
    SELECT format('run %s did not pay manager %s', run_id, manager)
    FROM rewards JOIN runs ON runs.id = run_id JOIN seasons ON seasons.id = season_id
    WHERE state = 'done' AND paid < amount AND currency = $1
    """,
)
POSTED = Query(
    "P8",
    "What each reward has paid equals its transfers",
    f"""
    SELECT format('prize %s of user %s', prize, user_id) FROM rewards_paid FULL JOIN (
        SELECT reference >> {INSTALMENT_BITS} AS prize, user_id, sum(amount) AS posted FROM ledger
        WHERE reason = 'reward' GROUP BY 1, 2
    ) transfers USING (prize, user_id)
    WHERE coalesce(paid, 0) <> coalesce(posted, 0)
    """,
)
POINTS_KEPT = GUARDS._replace(promise="P6", check="A gameweek's points versions cannot be changed")


async def run(resources: Resources) -> list[Finding]:
    season = resources.season
    rewards = [breach async for breach in _reward_breaches(resources)]
    totals = [breach async for breach in _total_breaches(season)]
    return [
        await ask([season], FROZEN),
        await ask([season], POINTS_KEPT, ["gameweek_points"]),
        await ask([season], DECIDED, COINS),
        await ask(resources.shards, POSTED),
        finding("P8", "The season and the shards agree on every reward", rewards),
        finding("P6", "Season totals are the sums of the gameweeks, and ranks are exact", totals),
    ]


async def _reward_breaches(resources: Resources) -> AsyncIterator[str]:
    """A reward is decided, paid, then noted as paid. Reading the season twice allows for that."""
    listed = await resources.season.fetch("SELECT DISTINCT season_id, gameweek FROM rewards")
    prizes = {scope(*row) for row in listed}
    for shard in resources.shards:
        prizes |= {row[0] for row in await shard.fetch("SELECT DISTINCT prize FROM rewards_paid")}
    query = (
        "SELECT user_id, run_id, amount, paid FROM rewards WHERE season_id = $1 AND gameweek = $2"
    )
    for prize in sorted(prizes):
        before = await resources.season.fetch(query, *from_scope(prize))
        posted = {
            row[0]: row
            for shard in resources.shards
            for row in await shard.fetch(
                "SELECT user_id, * FROM rewards_paid WHERE prize = $1", prize
            )
        }
        after = {row[0]: row for row in await resources.season.fetch(query, *from_scope(prize))}
        for user_id, _, _, paid in before:
            if paid > (posted[user_id]["paid"] if user_id in posted else 0):
                yield f"prize {prize} of user {user_id} never reached the wallet"
        for user_id, row in posted.items():
            decided = after.get(user_id)
            if decided is None or (
                decided["run_id"] <= row["run"]
                and (decided["run_id"], decided["amount"]) != (row["run"], row["owed"])
            ):
                yield f"prize {prize} of user {user_id} is not what the season decided"


async def _total_breaches(database: Database) -> AsyncIterator[str]:
    for season in await list_seasons(database):
        if (result := await results.latest(database, season.id)) is None:
            continue
        with suppress(Dropped):  # A newer run has replaced it, and the next audit checks that.
            if wrong := await _count_wrong(database, result):
                yield f"{wrong} managers of season {season.key}, after gameweek {result.gameweek}"


async def _count_wrong(database: Database, result: Result) -> int:
    """By adding up every gameweek and sorting, which is not how a run does it."""
    totals, transfers = np.zeros((2, result.inputs.managers), np.int64)
    for run_id in (*result.inputs.earlier.values(), result.run_id):
        async for at, rows in results.stream(database, run_id, "scores"):
            totals[at] += rows["net"]
            transfers[at] += rows["transfers"]
    keys: Rows = transfers - (totals << 16)
    best_first, right = np.sort(keys), 0
    async for at, rows in results.stream(database, result.run_id, "season"):
        ranks = 1 + np.searchsorted(best_first, keys[at])
        right += int(np.count_nonzero((rows["points"] == totals[at]) & (rows["rank"] == ranks)))
    return result.inputs.managers - right
