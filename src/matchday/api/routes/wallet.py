"""Wallets."""

from litestar import get, post
from litestar.params import JSONBody

from matchday.api.access import SIGNED_IN, caller, engine, staff
from matchday.api.parameters import Id, IdempotencyKey, Request, stored
from matchday.infra import answers
from matchday.users.people import Role, get_user
from matchday.wallet.balances import Balance, balances
from matchday.wallet.grants import Grant, Granted


@get("/me/wallets", opt=SIGNED_IN)
async def get_wallets(request: Request) -> list[Balance]:
    return await balances(engine(request).resources, caller(request))


@post("/admin/users/{user_id:int}/grants", opt=staff(Role.finance))
async def grant(
    request: Request, user_id: Id, data: JSONBody[Grant], key: IdempotencyKey = None
) -> Granted:
    matchday, actor_id = engine(request), caller(request)
    core = matchday.resources.core
    ask = answers.ask(actor_id, key, "grant", user_id, data)
    await get_user(core, user_id)
    answer = await matchday.money.grants.give(
        await answers.on_behalf(core, ask, user_id), actor_id, data
    )
    return stored(answer, Granted)


routes = [get_wallets, grant]
