"""Changing a profile. It takes the wallet lock, so the next join or withdrawal sees the change."""

from matchday.engine.errors import Conflict
from matchday.infra import outbox, trail
from matchday.infra.resources import Resources
from matchday.infra.statements import write
from matchday.users import profiles
from matchday.users.profiles import Declaration, Profile, Verification
from matchday.wallet.requests import Locked, check_other_user, locked


async def declare(resources: Resources, user_id: int, declared: Declaration) -> Profile:
    """A user's own word, which they can change until it has been verified."""
    async with locked(resources, user_id) as user:
        known = await profiles.profile_of(user.connection, user_id)
        profile = profiles.as_profile(declared, is_verified=known.is_verified)
        if profile != known:
            if known.is_verified:
                raise Conflict("profile_verified", "Only staff can change a verified profile.")
            await _save(user, user_id, profile)
    return profile


async def verify(
    resources: Resources, actor_id: int | None, user_id: int, verification: Verification
) -> Profile:
    """Record what an identity check found, or take a verification back."""
    profile = profiles.as_profile(verification, is_verified=verification.is_verified)
    await check_other_user(resources, actor_id, user_id)
    async with locked(resources, user_id) as user:
        await _save(user, actor_id, profile)
    return profile


async def _save(user: Locked, actor_id: int | None, profile: Profile) -> None:
    # The date of birth stays out of the trail, from which nothing can be erased.
    told = {"region": profile.region, "is_verified": profile.is_verified}
    await write(
        user.connection,
        profiles.saving(user.user_id, profile),
        trail.recording([trail.Deed(actor_id, "user.profile_set", user.user_id, told)]),
        outbox.publishing("profile.changed", user_id=user.user_id, **told),
    )
