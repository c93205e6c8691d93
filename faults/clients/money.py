"""Grants, deposits, and withdrawals that the user and the payment service race for."""

import asyncio
from random import Random

from faults.clients.caller import CASH, Caller, Person

WITHDRAWAL = "POST /admin/withdrawals/{withdrawal}"


async def fund(caller: Caller, user: Person, chance: Random) -> None:
    """Little enough that wallets run dry."""
    grant = {"amount": chance.randint(50, 400), "bucket": chance.choice(["bonus", "deposit"])}
    route = "POST /admin/users/{user}/grants"
    await caller.require("grant", route, grant, keyed=True, user=user.id)
    deposit = {
        "user_id": user.id,
        "amount": chance.randint(200, 900),
        "currency": CASH,
        "reference": f"card-{chance.getrandbits(64)}",
    }
    # A gateway may report one payment twice, and under different keys.
    for _ in range(chance.choice([1, 1, 2])):
        await caller.require("deposit", "POST /admin/deposits", deposit, keyed=True)


async def withdraw(caller: Caller, user: Person, chance: Random) -> None:
    wanted = {"amount": chance.randint(100, 900), "currency": CASH}
    held = await caller.call(user, "withdraw", "POST /me/withdrawals", wanted, keyed=True)
    if not held.succeeded:
        return
    number = held.body["id"]
    steps = [caller.call(caller.staff, "take", f"{WITHDRAWAL}/take", keyed=True, withdrawal=number)]
    if chance.random() < 0.4:
        route = "POST /me/withdrawals/{withdrawal}/cancel"
        steps.append(caller.call(user, "return", route, keyed=True, withdrawal=number))
    taken, *_ = await asyncio.gather(*steps)
    if taken.succeeded:
        action, end, request = chance.choice(
            [
                ("pay out", "paid", {"reference": f"bank-{number}"}),
                ("return", "failed", {"reason": "The bank refused it."}),
            ]
        )
        await caller.require(action, f"{WITHDRAWAL}/{end}", request, keyed=True, withdrawal=number)
