"""What cash play needs to know about a user. It is kept on their shard, where joins are decided."""

from datetime import UTC, date, datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from matchday.engine.errors import Invalid
from matchday.infra.database import Reader
from matchday.infra.settings.money import is_region
from matchday.infra.statements import Statement

EARLIEST_BIRTH = date(1900, 1, 1)


class Declaration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    region: Annotated[str, Meta(max_length=16, description="ISO 3166, such as GB or US-NJ.")]
    born_on: date


class Verification(Declaration, frozen=True):
    is_verified: bool


class Profile(msgspec.Struct, frozen=True):
    region: str | None = None
    born_on: date | None = None
    is_verified: bool = False


def as_profile(declared: Declaration, *, is_verified: bool) -> Profile:
    region = declared.region.strip().upper()
    if not is_region(region):
        raise Invalid("bad_region", "A region is an ISO 3166 code, such as GB or US-NJ.")
    if not EARLIEST_BIRTH <= declared.born_on <= datetime.now(UTC).date():
        raise Invalid("bad_date_of_birth", f"Nobody alive was born on {declared.born_on}.")
    return Profile(region, declared.born_on, is_verified)


async def profile_of(shard: Reader, user_id: int) -> Profile:
    query = "SELECT region, born_on, is_verified FROM profiles WHERE user_id = $1"
    return Profile(*await shard.fetchrow(query, user_id) or ())


def saving(user_id: int, profile: Profile) -> Statement:
    return Statement(
        """
        INSERT INTO profiles (user_id, region, born_on, is_verified) VALUES ($1, $2, $3, $4)
        ON CONFLICT (user_id) DO UPDATE SET region = $2, born_on = $3, is_verified = $4
        """,
        (user_id, profile.region, profile.born_on, profile.is_verified),
    )
