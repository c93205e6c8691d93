"""Checks of deposits, withdrawals and adjustments against the ledger."""

from matchday.audit.findings import Finding, Query, ask, finding
from matchday.infra.database import Database
from matchday.infra.resources import Resources

DEPOSITS_AT_ONCE = 50_000

DEPOSITS = Query(
    "P1",
    "Every deposit and chargeback moved its amount once",
    """
    SELECT format('deposit %s', id) FROM (
        SELECT id, user_id, currency, reason, due FROM deposits, LATERAL (
            VALUES ('deposit'::reason, amount), ('chargeback', charged_back)
        ) legs (reason, due) WHERE refusal IS NULL
        UNION ALL
        SELECT reference, user_id, currency, reason, -amount FROM ledger
        WHERE reason IN ('deposit', 'chargeback')
    ) legs GROUP BY id, user_id, currency, reason HAVING sum(due) <> 0
    """,
)
WITHDRAWALS = Query(
    "P1",
    "Every withdrawal was held, and is still held, or paid and taxed, or returned",
    """
    SELECT format('withdrawal %s', id) FROM (
        SELECT id, user_id, currency, reason, source, target, due FROM withdrawals, LATERAL (
            VALUES
                (state, 'hold', 'deposit', 'held', from_deposit),
                (state, 'hold', 'winnings', 'held', amount - from_deposit),
                ('returned', 'return', 'held', 'deposit', from_deposit),
                ('returned', 'return', 'held', 'winnings', amount - from_deposit),
                ('paid', 'withdrawal', 'held', 'gateway', amount - tax),
                ('paid', 'tax', 'held', 'tax', tax)
        ) legs (in_state, reason, source, target, due) WHERE in_state = state
        UNION ALL
        SELECT reference, user_id, currency, reason::text, source::text, target::text, -amount
        FROM ledger WHERE 'held' IN (source, target) OR 'tax' IN (source, target)
    ) legs GROUP BY id, user_id, currency, reason, source, target HAVING sum(due) <> 0
    """,
)
ADJUSTMENTS = Query(
    "P1",
    "Every adjustment that moved money was approved by a second member of staff",
    """
    SELECT format('adjustment %s', id) FROM (
        SELECT id, user_id, currency, account, amount AS due FROM adjustments
        WHERE state = 'approved' AND user_id NOT IN (proposed_by, decided_by)
            AND proposed_by <> decided_by
        UNION ALL
        SELECT reference, user_id, currency, least(source, target),
            CASE source WHEN 'house' THEN -amount ELSE amount END
        FROM ledger WHERE reason = 'adjustment'
    ) legs GROUP BY id, user_id, currency, account HAVING sum(due) <> 0
    """,
)
GATEWAY = Query(
    "P1",
    "Only cash has passed the gateway, as deposits, chargebacks and withdrawals",
    """
    SELECT format('%s %s of user %s', reason, reference, user_id) FROM ledger
    WHERE 'gateway' IN (source, target)
        AND (currency = 'coins' OR reason NOT IN ('deposit', 'chargeback', 'withdrawal'))
    """,
)
TOTALS = Query(
    "P1",
    "The ledger's running totals equal its transfers",
    """
    WITH last AS (SELECT max(cut) FROM ledger_totals)
    SELECT format('the total of %s in %s', reason, currency) FROM (
        SELECT reason, source, target, currency, amount FROM ledger_totals WHERE cut = (TABLE last)
        UNION ALL
        SELECT reason, source, target, currency, -sum(amount) FROM ledger
        WHERE created_at < (TABLE last) GROUP BY 1, 2, 3, 4
    ) sums GROUP BY reason, source, target, currency HAVING sum(amount) <> 0
    """,
)


async def run(resources: Resources) -> list[Finding]:
    queries = (DEPOSITS, WITHDRAWALS, ADJUSTMENTS, GATEWAY, TOTALS)
    strays = [each for shard in resources.shards for each in await _strays(resources.core, shard)]
    return [
        *[await ask(resources.shards, query) for query in queries],
        finding("P3", "Every deposit is the one payment that its gateway reference names", strays),
    ]


async def _strays(core: Database, shard: Database) -> list[str]:
    """A payment is in core before its deposit is on a shard, so the shard is read first."""
    strays: list[str] = []
    last_id = 0
    while rows := await shard.fetch(
        """
        SELECT id, user_id, amount, currency, gateway, reference FROM deposits
        WHERE id > $1 ORDER BY id LIMIT $2
        """,
        last_id,
        DEPOSITS_AT_ONCE,
    ):
        last_id = rows[-1]["id"]
        payments = await core.fetch(
            """
            SELECT id, user_id, amount, currency, gateway, reference FROM payments
            WHERE id = ANY ($1)
            """,
            [row["id"] for row in rows],
        )
        unmatched = set(map(tuple, rows)).difference(map(tuple, payments))
        strays += [f"{shard.name}: deposit {row[0]}" for row in sorted(unmatched)]
    return strays
