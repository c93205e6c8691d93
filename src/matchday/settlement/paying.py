"""Paying an approved plan, batch by batch, and then comparing what was paid with it."""

from collections import Counter

from matchday.contests import outcomes
from matchday.engine.errors import Breach
from matchday.infra import barrier
from matchday.infra.database import Database
from matchday.infra.resources import Resources
from matchday.infra.statements import write
from matchday.settlement.plans import Plan
from matchday.wallet.balances import WALLET_DRIFT, escrow_flows
from matchday.wallet.ledger import SYSTEM, Account, Reason, Transfer, Wallets


async def pay_batch(shard: Database, plan: Plan, number: int) -> None:
    async with shard.transaction() as connection:
        ((kind, currency, *columns),) = await connection.fetch(
            """
            SELECT kind, currency, entry_ids, user_ids, amounts, scores, ranks FROM plan_batches
            WHERE plan_id = $1 AND number = $2 FOR NO KEY UPDATE
            """,
            plan.id,
            number,
        )
        rows = outcomes.Prizes(*columns)
        if kind != "prize":  # Some of these may have been refunded at the seal.
            await outcomes.refund(connection, plan.match_id, kind, rows.user_ids, rows.entry_ids)
        # Prizes are paid a whole batch or not at all, so under its lock one entry speaks for it.
        elif not await connection.fetchval(
            "SELECT true FROM outcomes WHERE entry_id = $1 AND kind = 'prize'", rows.entry_ids[0]
        ):
            await outcomes.award(connection, plan.match_id, currency, rows)


async def close_books(resources: Resources, plan: Plan, shard_number: int) -> None:
    """Post what should empty this shard's escrow. The amounts are the plan's, not the escrow's."""
    transfers = []
    for currency, totals in plan.summary.totals.items():
        surplus = plan.summary.parts[shard_number].surplus[currency]
        legs: list[tuple[Reason, Account, Account, int]] = []
        # A contest's users are on every shard, so one shard deals with the house for them all.
        if shard_number == plan.match_id % len(resources.shards):
            legs += [
                ("rake", "escrow", "house", totals.rake),
                ("shortfall", "house", "escrow", totals.shortfall),
                ("sponsorship", "sponsor", "escrow", totals.sponsorship),
            ]
            surplus += totals.shortfall + totals.sponsorship - totals.rake
        legs += [
            ("clearing", "escrow", "clearing", surplus),
            ("clearing", "clearing", "escrow", -surplus),
        ]
        transfers += [
            Transfer(SYSTEM, reason, plan.match_id, source, target, amount, currency, plan.match_id)
            for reason, source, target, amount in legs
            if amount > 0
        ]
    async with barrier.exclusive(resources.shards[shard_number], plan.match_id) as connection:
        if not await connection.fetchval(
            "SELECT count(*) FROM ledger WHERE user_id = $1 AND reference = $2 AND match_id = $2",
            SYSTEM,
            plan.match_id,
        ):
            await write(connection, Wallets({}).posting(transfers))


async def verify_batch(shard: Database, plan: Plan, number: int) -> None:
    """Each row has the outcome and transfers planned, and each wallet agrees with the ledger."""
    entry_id = await shard.fetchval(
        """
        SELECT id FROM (
            SELECT kind = 'prize' AS is_prize, unnest(entry_ids) AS id,
                unnest(user_ids) AS owner_id, unnest(amounts) AS due
            FROM plan_batches WHERE plan_id = $1 AND number = $2
        ) planned
        WHERE (
            SELECT (kind = 'prize') = is_prize AND amount = due FROM outcomes WHERE entry_id = id
        ) IS NOT TRUE OR due > 0 AND due IS DISTINCT FROM (
            SELECT sum(amount) FROM ledger
            WHERE user_id = owner_id AND reference = id AND reason IN ('prize', 'refund')
        )
        LIMIT 1
        """,
        plan.id,
        number,
    )
    if entry_id is not None:
        raise _differs(f"entry {entry_id} was not paid as planned")
    user_id = await shard.fetchval(
        f"""
        {WALLET_DRIFT} AND user_id = ANY (ARRAY (
            SELECT id FROM plan_batches, unnest(user_ids, amounts) paid (id, amount)
            WHERE plan_id = $1 AND number = $2 AND amount > 0
        ))
        """,
        plan.id,
        number,
    )
    if user_id is not None:
        raise _differs(f"the wallet of user {user_id} does not agree with the ledger")


async def verify_books(resources: Resources, plan: Plan) -> None:
    everywhere: Counter[tuple[str, str]] = Counter()
    for flows in await resources.on_every_shard(lambda shard: escrow_flows(shard, plan.match_id)):
        everywhere.update(flows)
        for currency in {currency for currency, _ in flows}:
            if left := sum(amount for key, amount in flows.items() if key[0] == currency):
                raise _differs(f"a shard's escrow is left with {left} {currency}")
    for currency, totals in plan.summary.totals.items():
        planned = {
            "prize": -totals.prizes,
            "rake": -totals.rake,
            "shortfall": totals.shortfall,
            "sponsorship": totals.sponsorship,
            "clearing": 0,
        }
        for reason, amount in planned.items():
            if everywhere[currency, reason] != amount:
                raise _differs(f"the {reason} transfers in {currency} do not add up to the plan's")


def _differs(cause: str) -> Breach:
    return Breach("payout_differs", f"The payout failed verification: {cause}.")
