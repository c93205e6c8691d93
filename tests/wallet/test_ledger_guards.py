import asyncpg
import pytest

from matchday.infra.statements import write
from matchday.wallet.ledger import Transfer, lock_wallets


async def post(world, user, *rows):
    async with world.resources.shard_of(user).transaction() as connection:
        wallets = await lock_wallets(connection, [user])
        await write(connection, wallets.posting([Transfer(user, *row, "coins") for row in rows]))


async def test_the_database_itself_refuses_what_would_make_or_lose_money(world):
    (user,) = await world.users(1, coins=0)
    await post(
        world,
        user,
        ("grant", 1, "house", "deposit", 100),
        ("prize", 2, "escrow", "winnings", 30),
        ("prize", 3, "escrow", "winnings", 12),
        ("fee", 4, "deposit", "escrow", 25),
    )
    for row, guard in {
        ("fee", 5, "deposit", "escrow", 76): "never_negative",
        ("prize", 2, "escrow", "winnings", 31): "ledger_key",
        ("grant", 6, "house", "deposit", 0): "positive_amount",
        ("grant", 7, "house", "house", 5): "two_accounts",
    }.items():
        with pytest.raises(asyncpg.IntegrityConstraintViolationError, match=guard):
            await post(world, user, ("grant", 9, "house", "bonus", 1), row)
    for table in ("ledger", "audit_trail", "outcomes"):
        for change in ("DELETE FROM {}", "TRUNCATE {} CASCADE"):
            with pytest.raises(asyncpg.RestrictViolationError, match="append-only"):
                await world.rows(change.format(table))
    with pytest.raises(asyncpg.RestrictViolationError):
        await world.rows("UPDATE ledger SET amount = 1")
    assert await world.wallet(user) == (0, 75, 42)
