"""Corrections by staff. One person proposes, with a reason, and another approves."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from matchday.engine.errors import Conflict, Forbidden, Invalid, NotFound
from matchday.engine.units import MAX_AMOUNT, major_units
from matchday.infra import listing, outbox, trail
from matchday.infra.database import Reader
from matchday.infra.resources import Resources
from matchday.infra.settings.money import COINS
from matchday.wallet.balances import check_currency
from matchday.wallet.ledger import BUCKETS, Account, Transfer
from matchday.wallet.requests import (
    Currency,
    Locked,
    once,
    shard_holding,
    shards_for,
    staff_ask,
    stated,
)

State = Literal["review", "approved", "rejected"]
Adjustable = Literal["bonus", "deposit", "winnings", "owed"]


class NewAdjustment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A positive amount is in the user's favour: on `owed`, it writes a debt off."""

    account: Adjustable
    amount: Annotated[int, Meta(ge=-MAX_AMOUNT, le=MAX_AMOUNT, description="In minor units.")]
    reason: str
    currency: Currency = COINS


class Adjustment(msgspec.Struct, frozen=True):
    id: int
    user_id: int
    account: Adjustable
    amount: int
    currency: str
    reason: str
    state: State
    proposed_by: int
    decided_by: int | None
    note: str | None  # Why it was rejected.
    created_at: datetime
    decided_at: datetime | None


_COLUMNS = ", ".join(Adjustment.__struct_fields__)


async def propose(
    resources: Resources, actor_id: int, key: str | None, user_id: int, new: NewAdjustment
) -> Adjustment:
    reason = stated(new.reason)
    if new.amount == 0:
        raise Invalid("zero_adjustment", "An adjustment needs an amount other than zero.")
    if new.account == "owed" and new.amount < 0:
        raise Invalid("debt_by_adjustment", "Only a chargeback can make a debt.")

    async def act(user: Locked) -> Adjustment:
        check_currency(resources, new.currency)
        await _check_covered(user, new)
        (row,) = await user.connection.fetch(
            f"""
            INSERT INTO adjustments (id, user_id, account, amount, currency, reason, proposed_by)
            VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING {_COLUMNS}
            """,
            *(await user.new_id(), user_id, new.account, new.amount, new.currency),
            *(reason, actor_id),
        )
        return await _record(user, actor_id, "proposed", Adjustment(*row), [])

    ask = await staff_ask(resources, actor_id, key, user_id, "adjust", new)
    return await once(resources, ask, Adjustment, act)


async def approve(
    resources: Resources, actor_id: int, key: str | None, adjustment_id: int
) -> Adjustment:
    return await _decide(resources, actor_id, key, adjustment_id, "approved", None)


async def reject(
    resources: Resources, actor_id: int, key: str | None, adjustment_id: int, reason: str
) -> Adjustment:
    """Whoever proposed it may also take it back this way."""
    return await _decide(resources, actor_id, key, adjustment_id, "rejected", stated(reason))


async def get_adjustment(resources: Resources, adjustment_id: int) -> Adjustment:
    return await _find(shard_holding(resources, adjustment_id), adjustment_id)


async def list_adjustments(
    resources: Resources,
    *,
    user_id: int | None = None,
    state: State | None = None,
    cursor: str | None = None,
    limit: int = 50,
) -> list[Adjustment]:
    """Newest first, but those to review are a queue, and have the oldest first."""
    selects = dict.fromkeys(shards_for(resources, user_id), f"SELECT {_COLUMNS} FROM adjustments")
    wanted = {"user_id": user_id, "state": state}
    rows = await listing.merged(selects, wanted, cursor, limit, oldest_first=state == "review")
    return [Adjustment(*row) for row in rows]


async def _decide(
    resources: Resources,
    actor_id: int,
    key: str | None,
    adjustment_id: int,
    state: State,
    note: str | None,
) -> Adjustment:
    async def act(user: Locked) -> Adjustment:
        found = await _find(user.connection, adjustment_id)
        if found.state != "review":
            raise Conflict("adjustment_decided", f"Adjustment {found.id} has been {found.state}.")
        transfers = []
        if state == "approved":
            if found.proposed_by == actor_id:
                raise Forbidden("own_adjustment", "A second member of staff must approve this.")
            await _check_covered(user, found)
            transfers.append(_transfer(found))
        (row,) = await user.connection.fetch(
            f"""
            UPDATE adjustments SET state = $2, decided_by = $3, note = $4, decided_at = now()
            WHERE id = $1 RETURNING {_COLUMNS}
            """,
            *(found.id, state, actor_id, note),
        )
        return await _record(user, actor_id, state, Adjustment(*row), transfers)

    user_id = (await get_adjustment(resources, adjustment_id)).user_id
    ask = await staff_ask(resources, actor_id, key, user_id, "adjusted", adjustment_id, state, note)
    return await once(resources, ask, Adjustment, act)


async def _check_covered(user: Locked, change: NewAdjustment | Adjustment) -> None:
    balance, owed = await user.holdings(change.currency)
    if change.account == "owed":
        there, taken = owed, change.amount
    else:
        there, taken = balance[BUCKETS.index(change.account)], -change.amount
    if taken > there:
        raise Conflict(
            "insufficient_funds",
            f"The {change.account} account holds only {major_units(there)} {change.currency}.",
        )


def _transfer(made: Adjustment) -> Transfer:
    ends: tuple[Account, Account] = ("house", made.account)
    source, target = ends if made.amount > 0 else ends[::-1]
    amount = abs(made.amount)
    return Transfer(made.user_id, "adjustment", made.id, source, target, amount, made.currency)


async def _record(
    user: Locked, actor_id: int, deed: str, adjustment: Adjustment, transfers: list[Transfer]
) -> Adjustment:
    done = trail.Deed(actor_id, f"wallet.adjustment_{deed}", user.user_id, adjustment)
    event = outbox.publishing(f"adjustment.{deed}", **msgspec.structs.asdict(adjustment))
    await user.post(transfers, trail.recording([done]), event)
    return adjustment


async def _find(shard: Reader, adjustment_id: int) -> Adjustment:
    query = f"SELECT {_COLUMNS} FROM adjustments WHERE id = $1"
    if row := await shard.fetchrow(query, adjustment_id):
        return Adjustment(*row)
    raise NotFound("no_such_adjustment", f"There is no adjustment {adjustment_id}.")
