"""All that staff see about one user."""

import msgspec

from matchday.infra import trail
from matchday.infra.resources import Resources
from matchday.users.people import User, get_user
from matchday.users.profiles import Profile, profile_of
from matchday.wallet.balances import Balance, balances
from matchday.wallet.limits import Limit, Pause, limits_of


class Dossier(msgspec.Struct, frozen=True):
    user: User
    profile: Profile
    wallets: list[Balance]
    limits: list[Limit]
    pause: Pause | None


async def look_up(resources: Resources, actor_id: int | None, user_id: int) -> Dossier:
    """It shows personal data, so looking goes on the audit trail."""
    user = await get_user(resources.core, user_id)
    async with resources.shard_of(user_id).transaction() as connection:
        await trail.record(connection, actor_id, "user.looked_up", user_id)
        profile = await profile_of(connection, user_id)
        limits = await limits_of(connection, user_id)
    return Dossier(user, profile, await balances(resources, user_id), limits.limits, limits.pause)
