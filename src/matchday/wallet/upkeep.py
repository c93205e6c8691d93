"""The sweep that brings idle wallets up to date. Taking their lock does the work."""

from matchday.infra.database import Database
from matchday.wallet.ledger import lock_wallets

WALLETS_AT_ONCE = 500  # Bounds how long a join can wait for a wallet that is being swept.


async def sweep(shard: Database) -> None:
    query = "SELECT user_id FROM wallets WHERE upkeep_at <= now() ORDER BY upkeep_at LIMIT $1"
    while rows := await shard.fetch(query, WALLETS_AT_ONCE):
        async with shard.transaction() as connection:
            await lock_wallets(connection, [user_id for (user_id,) in rows])
