"""Deposits and chargebacks, as the operator's payment service reports them.

A gateway's reference is first tied to one user and amount in core, together with a job that
finishes the work if this process does not. The user's shard then credits or refuses it, once. A
refusal is as final as a credit, since the service answers it by giving the money back.
"""

from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from matchday.engine.errors import Conflict, Forbidden, Invalid, NotFound
from matchday.engine.units import major_units
from matchday.infra import jobs, listing, outbox, trail
from matchday.infra.resources import Resources
from matchday.wallet.balances import cash_rules
from matchday.wallet.ledger import Account, Transfer, take_cash
from matchday.wallet.limits import limits_of
from matchday.wallet.requests import (
    Currency,
    Locked,
    Positive,
    Reference,
    locked,
    once,
    staff_ask,
)
from matchday.wallet.restrictions import over_limit, restrictions_of
from matchday.wallet.withdrawals import return_unsent

FINISH_AFTER_SECONDS = 10  # By then the request has done the job's work, unless it died.

Gateway = Annotated[str, Meta(pattern=r"^[a-z0-9_-]{1,40}\Z", description="If you use several.")]


class NewDeposit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    user_id: Annotated[int, Meta(ge=1, lt=2**53)]
    amount: Positive
    currency: Currency
    reference: Reference
    gateway: Gateway = "default"


class NewChargeback(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    reference: Reference  # Of the deposit.
    gateway: Gateway = "default"
    amount: Positive | None = None  # None for all of it.


class Deposit(msgspec.Struct, frozen=True):
    id: int
    user_id: int
    amount: int
    currency: str
    reference: str
    gateway: str
    created_at: datetime
    charged_back: int
    refusal: str | None  # The code, if it was not credited.
    refusal_detail: str | None


class Chargeback(msgspec.Struct, frozen=True):
    deposit_id: int
    user_id: int
    currency: str
    amount: int
    owed: int  # The part that the wallet could not cover.


class PaymentReported(jobs.Job, frozen=True):
    gateway: str
    reference: str
    actor_id: int


class _Payment(NamedTuple):
    id: int
    deposit: NewDeposit


_COLUMNS = ", ".join(Deposit.__struct_fields__)


async def check_deposit(resources: Resources, user_id: int, amount: int, currency: str) -> None:
    """Raise the refusal that this deposit would meet now. For use before a card is charged."""
    async with locked(resources, user_id) as user:
        await _admit(resources, user, amount, currency)


async def confirm(resources: Resources, actor_id: int, key: str | None, new: NewDeposit) -> Deposit:
    """A reference that comes again, under any key, gets the answer that it got first."""
    if await _payment(resources, new.gateway, new.reference) is None:
        cash_rules(resources, new.currency)
    await staff_ask(resources, actor_id, key, new.user_id, "deposit", new)
    async with resources.core.transaction() as connection:
        payment_id = await connection.fetchval(
            """
            INSERT INTO payments (user_id, amount, currency, reference, gateway)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING id
            """,
            *msgspec.structs.astuple(new),
        )
        if payment_id:
            job = PaymentReported(new.gateway, new.reference, actor_id)
            await jobs.enqueue(connection, job, delay_seconds=FINISH_AFTER_SECONDS)
    payment = (
        _Payment(payment_id, new)
        if payment_id
        else await _known_payment(resources, new.gateway, new.reference)
    )
    if payment.deposit != new:
        raise Conflict("reference_used", f"{new.reference} is the reference of another deposit.")
    async with locked(resources, new.user_id) as user:
        deposit = await _decide(resources, user, actor_id, payment)
    if deposit.refusal:
        raise Forbidden(deposit.refusal, deposit.refusal_detail or "")
    return msgspec.structs.replace(deposit, charged_back=0)


async def finish(resources: Resources, reported: PaymentReported) -> None:
    payment = await _known_payment(resources, reported.gateway, reported.reference)
    async with locked(resources, payment.deposit.user_id) as user:
        await _decide(resources, user, reported.actor_id, payment)


async def charge_back(
    resources: Resources, actor_id: int, key: str | None, new: NewChargeback
) -> Chargeback:
    """Take a deposit back, once: from the wallet, then from unsent withdrawals, then as a debt."""
    payment = await _known_payment(resources, new.gateway, new.reference)
    user_id, currency = payment.deposit.user_id, payment.deposit.currency
    amount = new.amount or payment.deposit.amount

    async def act(user: Locked) -> Chargeback:
        deposit = await _decide(resources, user, actor_id, payment)
        _check_chargeback(deposit, amount)
        balance, _ = await user.holdings(currency)
        if balance[1] + balance[2] < amount:
            await return_unsent(user, currency, "A deposit was charged back.")
            balance, _ = await user.holdings(currency)
        parts: list[tuple[Account, int]] = [*take_cash(balance, amount)]
        done = Chargeback(
            deposit.id, user_id, currency, amount, amount - sum(part for _, part in parts)
        )
        await user.connection.execute(
            "UPDATE deposits SET charged_back = $2 WHERE id = $1", deposit.id, amount
        )
        await user.post(
            [
                Transfer(user_id, "chargeback", deposit.id, source, "gateway", part, currency)
                for source, part in [*parts, ("owed", done.owed)]
            ],
            trail.recording([trail.Deed(actor_id, "wallet.charged_back", user_id, done)]),
            outbox.publishing("deposit.charged_back", **msgspec.structs.asdict(done)),
        )
        return done

    ask = await staff_ask(resources, actor_id, key, user_id, "chargeback", new)
    return await once(resources, ask, Chargeback, act)


async def list_deposits(
    resources: Resources, user_id: int, cursor: str | None = None, limit: int = 50
) -> list[Deposit]:
    select = {resources.shard_of(user_id): f"SELECT {_COLUMNS} FROM deposits"}
    rows = await listing.merged(select, {"user_id": user_id}, cursor, limit)
    return [Deposit(*row) for row in rows]


async def _payment(resources: Resources, gateway: str, reference: str) -> _Payment | None:
    row = await resources.core.fetchrow(
        "SELECT id, user_id, amount, currency FROM payments WHERE (gateway, reference) = ($1, $2)",
        gateway,
        reference,
    )
    return _Payment(row[0], NewDeposit(row[1], row[2], row[3], reference, gateway)) if row else None


async def _known_payment(resources: Resources, gateway: str, reference: str) -> _Payment:
    if payment := await _payment(resources, gateway, reference):
        return payment
    raise NotFound("no_such_deposit", f"The gateway {gateway} has no deposit {reference}.")


async def _decide(resources: Resources, user: Locked, actor_id: int, payment: _Payment) -> Deposit:
    """Credit or refuse a payment, unless that has been done."""
    connection, new = user.connection, payment.deposit
    query = f"SELECT {_COLUMNS} FROM deposits WHERE id = $1"
    if row := await connection.fetchrow(query, payment.id):
        return Deposit(*row)
    refusal: tuple[str | None, str | None] = (None, None)
    try:
        await _admit(resources, user, new.amount, new.currency)
    except (Forbidden, Invalid) as error:
        refusal = (error.code, error.detail)
    (row,) = await connection.fetch(
        f"""
        INSERT INTO deposits (
            id, user_id, amount, currency, reference, gateway, refusal, refusal_detail
        ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING {_COLUMNS}
        """,
        *(payment.id, *msgspec.structs.astuple(new), *refusal),
    )
    deposit = Deposit(*row)
    outcome, credit = ("refused", 0) if deposit.refusal else ("confirmed", new.amount)
    await user.post(
        [Transfer(new.user_id, "deposit", deposit.id, "gateway", "deposit", credit, new.currency)],
        trail.recording([trail.Deed(actor_id, f"wallet.deposit_{outcome}", new.user_id, deposit)]),
        outbox.publishing(f"deposit.{outcome}", **msgspec.structs.asdict(deposit)),
    )
    return deposit


async def _admit(resources: Resources, user: Locked, amount: int, currency: str) -> None:
    cash_rules(resources, currency)
    found = await restrictions_of(resources.settings, user.connection, user.user_id, currency)
    found.admit(user.user_id, currency)
    for limit in (await limits_of(user.connection, user.user_id)).limits:
        applies = (limit.kind, limit.currency) == ("deposit", currency)
        if applies and limit.used + amount > limit.amount:
            raise over_limit("deposit", currency, limit.days, limit.amount, limit.used)


def _check_chargeback(deposit: Deposit, amount: int) -> None:
    if deposit.refusal:
        raise Conflict("deposit_refused", f"{deposit.reference} was refused, so never credited.")
    if deposit.charged_back:
        raise Conflict("already_charged_back", f"{deposit.reference} has been charged back.")
    if amount > deposit.amount:
        whole = f"{major_units(deposit.amount)} {deposit.currency}"
        raise Invalid("chargeback_too_large", f"{deposit.reference} was a deposit of {whole}.")
