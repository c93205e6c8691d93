"""Checks of the ledger, the wallets and the database's own guards."""

from matchday.audit.findings import Finding, Query, ask
from matchday.infra.resources import Resources

WALLETS = Query(
    "P1",
    "Every wallet equals its transfers, and none is below zero",
    """
    SELECT format('the %s wallet of user %s', currency, user_id) FROM (
        SELECT user_id, currency, bucket, amount FROM wallets, LATERAL (
            VALUES ('bonus'::account, -bonus), ('deposit', -deposit), ('winnings', -winnings),
                ('owed', owed)
        ) held (bucket, amount)
        UNION ALL
        SELECT user_id, currency, target, amount FROM ledger WHERE target <= 'owed'
        UNION ALL
        SELECT user_id, currency, source, -amount FROM ledger WHERE source <= 'owed'
    ) legs GROUP BY user_id, currency, bucket HAVING sum(amount) <> 0
    UNION ALL
    SELECT format('the %s wallet of user %s is negative', currency, user_id) FROM wallets
    WHERE least(bonus, deposit, winnings, owed) < 0
    """,
)
PLACEMENT = Query(
    "P1",
    "Every wallet is on its user's shard",
    """
    SELECT format('user %s', user_id) FROM wallets, installation
    WHERE 'shard_' || user_id % shards <> name
    """,
)
GUARDS = Query(
    "P1",
    "The database still refuses what it must",
    """
    SELECT format('%s can be changed', name) FROM unnest($1::text[]) name
    WHERE to_regclass(name) IS NOT NULL AND NOT EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = to_regclass(name) AND tgenabled IN ('O', 'A')
            AND tgfoid = 'refuse_change'::regproc
    )
    UNION ALL
    SELECT format('%s has lost its constraint %s', name, guard)
    FROM (
        VALUES ('wallets', 'never_negative'), ('ledger', 'ledger_key'),
            ('ledger', 'positive_amount'), ('outcomes', 'one_outcome'),
            ('payments', 'one_payment'), ('adjustments', 'second_person'),
            ('withdrawals', 'not_own_withdrawal')
    ) guards (name, guard)
    WHERE to_regclass(name) IS NOT NULL
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE conname = guard AND convalidated)
    """,
)
APPEND_ONLY = [
    *("ledger", "audit_trail", "outcomes", "plans", "plan_batches"),
    *("feed_events", "points_versions", "templates", "fields", "payments", "ledger_totals"),
]


async def run(resources: Resources) -> list[Finding]:
    return [
        await ask(resources.shards, WALLETS),
        await ask(resources.shards, PLACEMENT),
        await ask(resources.databases, GUARDS, APPEND_ONLY),
    ]
