import asyncio

from matchday.engine.errors import NotFound
from matchday.users import passwords, resets
from matchday.users.people import Role, set_roles
from tests.world import refused


async def test_a_link_sets_a_password_once_and_only_while_nothing_has_changed(world, matchday):
    resources, tokens, core = world.resources, matchday.tokens, world.resources.core
    support, admin = await world.staff("support"), await world.staff("admin")
    old = await passwords.sign_up(resources, tokens, "forgetful", "the old password", "")

    async def issue(actor_id=support):
        return (await resets.issue_reset(resources, actor_id, old.user_id)).path.split("/")[-1]

    async def is_dead(secret):
        with refused("reset_invalid"):
            await resets.redeem(resources, tokens, secret, "not to be set")

    replaced, secret = await issue(), await issue()
    await is_dead(replaced)
    with refused("bad_password"):
        await resets.redeem(resources, tokens, secret, "short")
    tries = [resets.redeem(resources, tokens, secret, "the new password") for _ in range(3)]
    outcomes = await asyncio.gather(*tries, return_exceptions=True)
    assert sum(isinstance(each, NotFound) for each in outcomes) == 2
    await passwords.sign_in(resources, tokens, "forgetful", "the new password", "")

    secret = await issue()
    await core.fetch("UPDATE password_resets SET expires_at = now()")
    await is_dead(secret)
    secret = await issue()
    await passwords.set_password(resources, tokens, old.user_id, "remembered after all")
    await is_dead(secret)
    secret = await issue()
    await set_roles(core, None, old.user_id, [Role.finance])
    await is_dead(secret)

    with refused("role_needed"):
        await issue(support)
    assert (await resets.holder_of(core, await issue(admin))).name == "forgetful"
    with refused("no_password"):
        await resets.issue_reset(resources, admin, support)
