"""The ledger. Every movement of money is one row, from one account to another.

A transfer cannot be unbalanced, and the database refuses a negative balance, a reused key, and
any change to a row. Only wallets keep a balance. A system account's is a sum, so no row is hot.
"""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from matchday.infra.database import Connection
from matchday.infra.settings.money import COINS
from matchday.infra.statements import Statement

Bucket = Literal["bonus", "deposit", "winnings"]
# Each shard has its own part of a match's escrow. Clearing carries money between those parts.
Account = Bucket | Literal["escrow", "house", "sponsor", "clearing"]
Reason = Literal[
    "grant", "fee", "refund", "prize", "reward", "rake", "shortfall", "sponsorship", "clearing"
]

BUCKETS: tuple[Bucket, ...] = ("bonus", "deposit", "winnings")  # In the order that they are spent.
SYSTEM = 0  # The user of a transfer that touches no wallet.

Amounts = tuple[int, int, int]  # One per bucket.
EMPTY: Amounts = (0, 0, 0)


class Transfer(NamedTuple):
    """All but the amount and the match make up its key, which can be posted only once."""

    user_id: int
    reason: Reason
    reference: int
    source: Account
    target: Account
    amount: int
    currency: str
    match_id: int | None = None


class Wallets:
    """Some users' wallets, locked until the transaction ends.

    The lock is also the lock on the user: it puts their requests in order, across processes.
    """

    def __init__(self, balances: dict[tuple[int, str], Amounts]) -> None:
        self._balances = balances
        self._users = {SYSTEM, *[user_id for user_id, _ in balances]}

    def balance(self, user_id: int, currency: str) -> Amounts:
        """As it stood when the lock was taken."""
        return self._balances.get((user_id, currency), EMPTY)

    def posting(self, transfers: Sequence[Transfer]) -> Statement | None:
        if not transfers:
            return None
        columns = tuple(zip(*transfers, strict=True))
        if not self._users.issuperset(columns[0]):
            raise RuntimeError("A transfer names a wallet that was not locked.")
        return Statement(_POST, columns)


async def lock_wallets(connection: Connection, user_ids: Collection[int]) -> Wallets:
    """Lock in id order, as every caller does, so that batches cannot deadlock."""
    users = set(user_ids)
    rows = await connection.fetch(_LOCK, list(users))
    balances = {(row[0], row[1]): row[2:] for row in rows}
    if newcomers := sorted(users.difference([row[0] for row in rows])):
        await connection.execute(
            """
            INSERT INTO wallets (user_id, currency) SELECT unnest($1::bigint[]), $2
            ON CONFLICT DO NOTHING
            """,
            newcomers,
            COINS,
        )
        balances |= {(row[0], row[1]): row[2:] for row in await connection.fetch(_LOCK, newcomers)}
    return Wallets(balances)


def split_fee(balance: Amounts, fee: int, bonus_cap: int) -> Amounts | None:
    """Take bonus up to the cap, then deposit, then winnings. None if they do not cover the fee."""
    bonus = min(balance[0], bonus_cap, fee)
    deposit = min(balance[1], fee - bonus)
    winnings = fee - bonus - deposit
    return (bonus, deposit, winnings) if winnings <= balance[2] else None


_LOCK = """
    SELECT user_id, currency, bonus, deposit, winnings FROM wallets
    WHERE user_id = ANY ($1) ORDER BY user_id, currency FOR NO KEY UPDATE
"""

# The changes are summed first, since a statement can change a wallet's row only once. An upsert
# has no plan but an index probe, and opens a wallet in a new currency on its first credit.
_POST = """
    INSERT INTO ledger (user_id, reason, reference, source, target, amount, currency, match_id)
    SELECT
        unnest($1::bigint[]), unnest($2::reason[]), unnest($3::bigint[]), unnest($4::account[]),
        unnest($5::account[]), unnest($6::bigint[]), unnest($7::text[]), unnest($8::bigint[]);

    INSERT INTO wallets (user_id, currency, bonus, deposit, winnings)
    SELECT user_id, currency, coalesce(held.bonus, 0) + change.bonus,
        coalesce(held.deposit, 0) + change.deposit, coalesce(held.winnings, 0) + change.winnings
    FROM (
        SELECT user_id, currency,
            sum(amount * ((target = 'bonus')::int - (source = 'bonus')::int))::bigint
                AS bonus,
            sum(amount * ((target = 'deposit')::int - (source = 'deposit')::int))::bigint
                AS deposit,
            sum(amount * ((target = 'winnings')::int - (source = 'winnings')::int))::bigint
                AS winnings
        FROM (
            SELECT unnest($1) AS user_id, unnest($4) AS source, unnest($5) AS target,
                unnest($6) AS amount, unnest($7) COLLATE "C" AS currency
        ) transfers
        WHERE user_id <> 0 GROUP BY user_id, currency ORDER BY user_id, currency
    ) change
    LEFT JOIN LATERAL (
        SELECT bonus, deposit, winnings FROM wallets
        WHERE user_id = change.user_id AND currency = change.currency OFFSET 0
    ) held ON true
    ON CONFLICT (user_id, currency) DO UPDATE
    SET bonus = excluded.bonus, deposit = excluded.deposit, winnings = excluded.winnings
"""
