"""Templates: what is on offer. One never changes, so it can be cached for good."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from matchday.engine.errors import Conflict, Invalid, NotFound
from matchday.engine.terms import Amount, Terms
from matchday.infra import trail
from matchday.infra.cache import Cache
from matchday.infra.database import Connection, Reader
from matchday.infra.resources import Resources
from matchday.matches.match import Match, announce_change, lock_match
from matchday.wallet.balances import check_currency

CACHED_TEMPLATES = 100_000
MAX_CONTESTS = 100_000_000
MAX_ID = 2**53 - 1  # Valkey's scripts, like JavaScript, hold no larger integer exactly.

TemplateId = Annotated[int, Meta(ge=1, le=MAX_ID)]


class Offer(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    name: Annotated[str, Meta(min_length=1, max_length=100, description="Unique in the match.")]
    terms: Terms
    max_per_user: Annotated[int, Meta(ge=1, le=500, description="Entries in one contest.")] = 1
    max_contests: Annotated[int, Meta(ge=1, le=MAX_CONTESTS)] = 1
    bonus_cap: Annotated[Amount, Meta(description="How much of a fee bonus may pay.")] = 0


class Template(msgspec.Struct, frozen=True):
    id: int
    match_id: int
    offer: Offer
    invite_code: str | None = None  # A private contest takes only those who know it.


class ContestId(NamedTuple):
    template_id: int
    number: int  # From 1.


async def publish_templates(
    resources: Resources, actor_id: int | None, match_id: int, offers: Sequence[Offer]
) -> list[Template]:
    async with resources.core.transaction() as connection:
        match = await lock_match(connection, match_id)
        saved = [
            await save_template(resources, connection, actor_id, match, each) for each in offers
        ]
    await announce_change(resources, match_id)
    return saved


async def save_template(
    resources: Resources, connection: Connection, actor_id: int | None, match: Match, offer: Offer
) -> Template:
    """Saving an offer again returns the template that it made. `match` must be locked."""
    check_offer(resources, offer)
    query = "SELECT id, match_id, offer FROM templates WHERE match_id = $1 AND key = $2"
    if row := await connection.fetchrow(query, match.id, offer.name):
        if (template := _template(*row)).offer != offer:
            raise Conflict(
                "template_changed", f"{offer.name} is already on offer, and on other terms."
            )
        return template
    if match.state != "open":
        raise Conflict("match_closed", f"Match {match.key} has closed, and takes no new contests.")
    template_id = await connection.fetchval(
        "INSERT INTO templates (match_id, key, offer) VALUES ($1, $2, $3) RETURNING id",
        match.id,
        offer.name,
        msgspec.json.encode(offer).decode(),
    )
    await trail.record(connection, actor_id, "template.published", template_id, match_id=match.id)
    return Template(template_id, match.id, offer)


def check_offer(resources: Resources, offer: Offer) -> None:
    offer.terms.check()
    check_currency(resources, offer.terms.currency)
    if offer.max_per_user >= offer.terms.spots:
        raise Invalid("max_per_user", "One user must not be able to fill a contest alone.")


async def templates_of(core: Reader, match_id: int) -> dict[int, Template]:
    query = "SELECT id, match_id, offer FROM templates WHERE match_id = $1 ORDER BY id"
    return {row[0]: _template(*row) for row in await core.fetch(query, match_id)}


def template_cache(resources: Resources) -> Cache[int, Template]:
    async def load(template_id: int) -> Template:
        query = "SELECT id, match_id, offer FROM templates WHERE id = $1"
        if row := await resources.core.fetchrow(query, template_id):
            return _template(*row)
        raise no_such_template(template_id)

    return Cache(load, CACHED_TEMPLATES)


def no_such_template(template_id: int) -> NotFound:
    return NotFound("no_such_template", f"This match has no template {template_id}.")


async def cancelled_contests(core: Reader, match_id: int) -> list[ContestId]:
    rows = await core.fetch(
        "SELECT template_id, contest FROM cancelled_contests WHERE match_id = $1 ORDER BY 1, 2",
        match_id,
    )
    return [ContestId(*row) for row in rows]


def _template(template_id: int, match_id: int, offer: str) -> Template:
    return Template(template_id, match_id, msgspec.json.decode(offer, type=Offer))
