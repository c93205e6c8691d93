"""What wallets and system accounts hold."""

import msgspec

from matchday.engine.errors import Invalid
from matchday.infra.database import Reader
from matchday.infra.resources import Resources
from matchday.infra.settings.money import COINS

# The users whose wallets differ from their transfers. It ends in a condition, to which more can
# be added. One statement sees both at one moment, so it is right while money is moving.
WALLET_DRIFT = """
    SELECT user_id FROM wallets WHERE ARRAY[bonus, deposit, winnings] <> (
        SELECT ARRAY[
            coalesce(sum(amount * ((target = 'bonus')::int - (source = 'bonus')::int)), 0),
            coalesce(sum(amount * ((target = 'deposit')::int - (source = 'deposit')::int)), 0),
            coalesce(sum(amount * ((target = 'winnings')::int - (source = 'winnings')::int)), 0)
        ]::bigint[]
        FROM ledger WHERE user_id = wallets.user_id AND currency = wallets.currency
    )
"""


class Balance(msgspec.Struct, frozen=True):
    currency: str
    bonus: int = 0
    deposit: int = 0
    winnings: int = 0


async def balances(resources: Resources, user_id: int) -> list[Balance]:
    rows = await resources.shard_of(user_id).fetch(
        "SELECT currency, bonus, deposit, winnings FROM wallets WHERE user_id = $1 ORDER BY 1",
        user_id,
    )
    return [Balance(*row) for row in rows] or [Balance(COINS)]


async def escrow_flows(shard: Reader, match_id: int) -> dict[tuple[str, str], int]:
    """What has entered this shard's part of a match's escrow, by currency and reason.

    What has left it is negative.
    """
    rows = await shard.fetch(
        """
        SELECT currency, reason, sum(CASE WHEN target = 'escrow' THEN amount ELSE -amount END)
        FROM ledger WHERE match_id = $1 AND 'escrow' IN (source, target) GROUP BY 1, 2
        """,
        match_id,
    )
    return {(currency, reason): int(total) for currency, reason, total in rows}


def check_currency(resources: Resources, currency: str) -> None:
    if currency not in resources.settings.currencies:
        known = ", ".join(resources.settings.currencies)
        raise Invalid("unknown_currency", f"The currency must be one of: {known}.")
