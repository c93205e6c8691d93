"""Templates and entries."""

from litestar import get, post
from litestar.params import JSONBody

from matchday.api.access import PUBLIC, SIGNED_IN, caller, engine, staff
from matchday.api.parameters import Id, IdempotencyKey, Request, stored
from matchday.contests.entries import Entry, entries_of
from matchday.contests.joining import Join, Receipt
from matchday.contests.templates import Offer, Template, publish_templates, templates_of
from matchday.users.people import Role


@get("/matches/{match_id:int}/templates", opt=PUBLIC)
async def get_templates(request: Request, match_id: Id) -> list[Template]:
    await engine(request).matches.get(match_id)
    return list((await templates_of(engine(request).resources.core, match_id)).values())


@post("/admin/matches/{match_id:int}/templates", opt=staff(Role.operator))
async def save_template(request: Request, match_id: Id, data: JSONBody[Offer]) -> Template:
    resources = engine(request).resources
    (template,) = await publish_templates(resources, caller(request), match_id, [data])
    return template


@post("/matches/{match_id:int}/entries", opt=SIGNED_IN)
async def join(
    request: Request, match_id: Id, data: JSONBody[Join], key: IdempotencyKey = None
) -> Receipt:
    """Enter teams in contests: all of them, with one debit, or none."""
    return stored(await engine(request).joins.join(caller(request), key, match_id, data), Receipt)


@get("/matches/{match_id:int}/entries", opt=SIGNED_IN)
async def get_entries(request: Request, match_id: Id) -> list[Entry]:
    await engine(request).matches.get(match_id)
    return await entries_of(engine(request).resources, match_id, caller(request))


routes = [get_templates, save_template, join, get_entries]
