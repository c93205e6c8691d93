"""Withdrawals: hold, review if it is large, send, and then pay or return.

The payment service takes a withdrawal before it sends money. Until then the user, staff or a
chargeback can return it; afterwards only the service can, so it cannot be both sent and returned.
"""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Literal

import msgspec

from matchday.engine.errors import Conflict, Forbidden, Invalid, NotFound
from matchday.engine.units import major_units
from matchday.infra import answers, listing, outbox, trail
from matchday.infra.database import Reader
from matchday.infra.resources import Resources
from matchday.infra.statements import Statement
from matchday.users.profiles import profile_of
from matchday.wallet import tax
from matchday.wallet.balances import cash_rules
from matchday.wallet.ledger import Account, Reason, Transfer
from matchday.wallet.requests import (
    Currency,
    Locked,
    Positive,
    locked,
    once,
    shard_holding,
    shards_for,
    staff_ask,
    stated,
)
from matchday.wallet.restrictions import not_verified

State = Literal["review", "approved", "sending", "paid", "returned"]
NOT_YET_SENT: tuple[State, ...] = ("review", "approved")

_IN_WORDS = {
    "review": "is waiting for review",
    "approved": "is approved, and the payment service has not taken it",
    "sending": "is with the payment service",
    "paid": "has been paid",
    "returned": "has been returned",
}


class NewWithdrawal(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    amount: Positive  # Before tax.
    currency: Currency


class Quote(msgspec.Struct, frozen=True):
    amount: int
    from_deposit: int  # The rest is from winnings, which go first.
    net_winnings: int
    taxable: int
    tax: int
    payout: int
    needs_review: bool


class Withdrawal(msgspec.Struct, frozen=True):
    id: int
    user_id: int
    currency: str
    amount: int
    from_deposit: int
    tax: int
    payout: int  # What the payment service sends.
    state: State
    reviewed_by: int | None
    note: str | None  # The gateway's reference once paid, or why it was returned.
    created_at: datetime
    ended_at: datetime | None


_COLUMNS = """
    id, user_id, currency, amount, from_deposit, tax, amount - tax AS payout, state, reviewed_by,
    note, created_at, ended_at
"""


async def quote(resources: Resources, user_id: int, new: NewWithdrawal) -> Quote:
    """What `request` would do now, or its refusal."""
    async with locked(resources, user_id) as user:
        return await _quote(resources, user, new)


async def request(
    resources: Resources, user_id: int, key: str | None, new: NewWithdrawal
) -> Withdrawal:
    """A pause does not stop this: someone who has excluded themselves can take their money."""

    async def hold(user: Locked) -> Withdrawal:
        quoted = await _quote(resources, user, new)
        (row,) = await user.connection.fetch(
            f"""
            INSERT INTO withdrawals (
                id, user_id, currency, state, amount, from_deposit, net_winnings, taxable, tax
            ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING {_COLUMNS}
            """,
            *(await user.new_id(), user_id, new.currency),
            "review" if quoted.needs_review else "approved",
            *(new.amount, quoted.from_deposit, quoted.net_winnings, quoted.taxable, quoted.tax),
        )
        held = Withdrawal(*row)
        await user.post(
            [_leg(held, "hold", bucket, "held", part) for bucket, part in _parts(held)],
            _event("requested", held),
            None if quoted.needs_review else _event("approved", held),
        )
        return held

    return await once(resources, answers.ask(user_id, key, "withdraw", new), Withdrawal, hold)


async def cancel(
    resources: Resources, user_id: int, key: str | None, withdrawal_id: int
) -> Withdrawal:
    async def act(user: Locked) -> Withdrawal:
        held = await _in_state(user, withdrawal_id, NOT_YET_SENT)
        return await _return(user, held, "Cancelled by the user.")

    ask = answers.ask(user_id, key, "cancel withdrawal", withdrawal_id)
    return await once(resources, ask, Withdrawal, act)


async def approve(
    resources: Resources, actor_id: int, key: str | None, withdrawal_id: int
) -> Withdrawal:
    async def act(user: Locked, held: Withdrawal) -> Withdrawal:
        await _check_may_withdraw(user)
        return await _move(user, held, "approved", [], reviewed_by=actor_id)

    return await _step(resources, actor_id, key, withdrawal_id, "approved", ("review",), act)


async def reject(
    resources: Resources, actor_id: int, key: str | None, withdrawal_id: int, reason: str
) -> Withdrawal:
    """The user is shown the reason."""
    note = stated(reason)

    async def act(user: Locked, held: Withdrawal) -> Withdrawal:
        return await _return(user, held, note, reviewed_by=actor_id)

    return await _step(resources, actor_id, key, withdrawal_id, "rejected", NOT_YET_SENT, act, note)


async def take(
    resources: Resources, actor_id: int, key: str | None, withdrawal_id: int
) -> Withdrawal:
    """The payment service is about to send it. Of several who ask, one is told to go ahead."""

    async def act(user: Locked, held: Withdrawal) -> Withdrawal:
        await _check_may_withdraw(user)
        return await _move(user, held, "sending", [])

    return await _step(resources, actor_id, key, withdrawal_id, "taken", ("approved",), act)


async def mark_paid(
    resources: Resources, actor_id: int, key: str | None, withdrawal_id: int, reference: str
) -> Withdrawal:
    async def act(user: Locked, held: Withdrawal) -> Withdrawal:
        legs = [
            _leg(held, "withdrawal", "held", "gateway", held.payout),
            _leg(held, "tax", "held", "tax", held.tax),
        ]
        return await _move(user, held, "paid", legs, reference)

    return await _step(
        resources, actor_id, key, withdrawal_id, "paid", ("sending",), act, reference
    )


async def mark_failed(
    resources: Resources, actor_id: int, key: str | None, withdrawal_id: int, reason: str
) -> Withdrawal:
    note = stated(reason)

    async def act(user: Locked, held: Withdrawal) -> Withdrawal:
        return await _return(user, held, note)

    return await _step(resources, actor_id, key, withdrawal_id, "failed", ("sending",), act, note)


async def return_unsent(user: Locked, currency: str, note: str) -> None:
    rows = await user.connection.fetch(
        f"""
        SELECT {_COLUMNS} FROM withdrawals
        WHERE user_id = $1 AND currency = $2 AND state = ANY ($3) ORDER BY id
        """,
        user.user_id,
        currency,
        NOT_YET_SENT,
    )
    for row in rows:
        await _return(user, Withdrawal(*row), note)


async def get_withdrawal(resources: Resources, withdrawal_id: int) -> Withdrawal:
    return await _find(shard_holding(resources, withdrawal_id), withdrawal_id)


async def list_withdrawals(
    resources: Resources,
    *,
    user_id: int | None = None,
    state: State | None = None,
    cursor: str | None = None,
    limit: int = 50,
) -> list[Withdrawal]:
    """Newest first, but a state in which they wait is a queue, and has the oldest first."""
    rows = await listing.merged(
        dict.fromkeys(shards_for(resources, user_id), f"SELECT {_COLUMNS} FROM withdrawals"),
        {"user_id": user_id, "state": state},
        cursor,
        limit,
        oldest_first=state in (*NOT_YET_SENT, "sending"),
    )
    return [Withdrawal(*row) for row in rows]


async def _quote(resources: Resources, user: Locked, new: NewWithdrawal) -> Quote:
    rules, amount = cash_rules(resources, new.currency), new.amount

    def money(units: int) -> str:
        return f"{major_units(units)} {new.currency}"

    await _check_may_withdraw(user)
    (_, deposit, winnings), _ = await user.holdings(new.currency)
    if amount > deposit + winnings:
        raise Conflict("insufficient_funds", f"You can withdraw {money(deposit + winnings)}.")
    if amount < min(rules.min_withdrawal, deposit + winnings):  # A wallet can always be emptied.
        raise Invalid("withdrawal_too_small", f"Withdraw at least {money(rules.min_withdrawal)}.")
    (row,) = await user.connection.fetch(
        _HISTORY, user.user_id, new.currency, tax.year_start(rules, datetime.now(UTC))
    )
    today, *past = (int(total or 0) for total in row)
    if (most := rules.max_withdrawn_per_day) is not None and today + amount > most:
        raise Forbidden(
            "withdrawal_limit",
            f"You can withdraw {money(most)} in 24 hours, "
            f"and {money(max(most - today, 0))} of that is left.",
        )
    due = tax.assess(rules, tax.History(*past), amount)
    needs_review = today + amount > rules.review_above
    return Quote(amount, max(amount - winnings, 0), *due, amount - due.tax, needs_review)


async def _check_may_withdraw(user: Locked) -> None:
    """Asked again at each step. A debt in any currency stops them all."""
    debt = await user.connection.fetchrow(
        "SELECT owed, currency FROM wallets WHERE user_id = $1 AND owed > 0", user.user_id
    )
    if debt:
        raise Conflict(
            "money_owed", f"{major_units(debt[0])} {debt[1]} is owed after a chargeback."
        )
    if not (await profile_of(user.connection, user.user_id)).is_verified:
        raise not_verified()


async def _step(
    resources: Resources,
    actor_id: int,
    key: str | None,
    withdrawal_id: int,
    deed: str,
    states: tuple[State, ...],
    act: Callable[[Locked, Withdrawal], Awaitable[Withdrawal]],
    note: str | None = None,
) -> Withdrawal:
    """Something that staff or the payment service do to a withdrawal in one of `states`."""
    action = f"wallet.withdrawal_{deed}"
    user_id = (await get_withdrawal(resources, withdrawal_id)).user_id

    async def recorded(user: Locked) -> Withdrawal:
        moved = await act(user, await _in_state(user, withdrawal_id, states))
        details = {"id": moved.id, "amount": moved.amount, "currency": moved.currency, "note": note}
        await trail.record(user.connection, actor_id, action, user_id, **details)
        return moved

    ask = await staff_ask(resources, actor_id, key, user_id, action, withdrawal_id, note)
    return await once(resources, ask, Withdrawal, recorded)


async def _find(shard: Reader, withdrawal_id: int, user_id: int | None = None) -> Withdrawal:
    row = await shard.fetchrow(f"SELECT {_COLUMNS} FROM withdrawals WHERE id = $1", withdrawal_id)
    if row is None or user_id not in (None, row["user_id"]):
        raise NotFound("no_such_withdrawal", f"There is no withdrawal {withdrawal_id}.")
    return Withdrawal(*row)


async def _in_state(user: Locked, withdrawal_id: int, states: tuple[State, ...]) -> Withdrawal:
    found = await _find(user.connection, withdrawal_id, user.user_id)
    if found.state not in states:
        raise Conflict("withdrawal_state", f"Withdrawal {found.id} {_IN_WORDS[found.state]}.")
    return found


async def _return(
    user: Locked, held: Withdrawal, note: str, reviewed_by: int | None = None
) -> Withdrawal:
    legs = [_leg(held, "return", "held", bucket, part) for bucket, part in _parts(held)]
    return await _move(user, held, "returned", legs, note, reviewed_by)


async def _move(
    user: Locked,
    held: Withdrawal,
    state: State,
    legs: list[Transfer],
    note: str | None = None,
    reviewed_by: int | None = None,
) -> Withdrawal:
    (row,) = await user.connection.fetch(
        f"""
        UPDATE withdrawals SET state = $2, note = $3, reviewed_by = coalesce($4, reviewed_by),
            ended_at = CASE WHEN $2 IN ('paid', 'returned') THEN statement_timestamp() END
        WHERE id = $1 RETURNING {_COLUMNS}
        """,
        *(held.id, state, note, reviewed_by),
    )
    moved = Withdrawal(*row)
    await user.post(legs, _event(state, moved))
    return moved


def _parts(held: Withdrawal) -> list[tuple[Account, int]]:
    return [("winnings", held.amount - held.from_deposit), ("deposit", held.from_deposit)]


def _leg(held: Withdrawal, reason: Reason, source: Account, target: Account, part: int) -> Transfer:
    return Transfer(held.user_id, reason, held.id, source, target, part, held.currency)


def _event(what: str, withdrawal: Withdrawal) -> Statement:
    return outbox.publishing(f"withdrawal.{what}", **msgspec.structs.asdict(withdrawal))


# The last 24 hours' withdrawals, and then the fields of `tax.History`. Staff correct a deposit by
# adjusting its bucket, so that counts as paid in.
_HISTORY = """
    SELECT sum(amount) FILTER (WHERE created_at > now() - interval '24 hours'), (
        SELECT sum(CASE WHEN target = 'deposit' THEN amount ELSE -amount END) FROM ledger
        WHERE user_id = $1 AND currency = $2 AND (
            reason IN ('deposit', 'chargeback')
            OR reason = 'adjustment' AND 'deposit' IN (source, target)
        )
    ), sum(amount), sum(net_winnings),
    sum(net_winnings) FILTER (WHERE created_at >= $3), sum(taxable) FILTER (WHERE created_at >= $3)
    FROM withdrawals WHERE user_id = $1 AND currency = $2 AND state <> 'returned'
"""
