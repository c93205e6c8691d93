"""Short ways to create, change and cancel entries."""

import asyncio
import secrets

import msgspec

from matchday.contests import changes
from matchday.contests.joining import Join, Receipt, Wish
from matchday.contests.private import PrivateContest, create_private
from matchday.contests.templates import ContestId, Template


async def private(world, user_id, match, key=None, **options):
    wanted = PrivateContest(**{"name": "Friends", "fee": 100, "spots": 3} | options)
    key = key or secrets.token_hex(8)
    answer = await create_private(world.resources, user_id, key, match.id, wanted)
    return msgspec.json.decode(answer, type=Template)


async def join_by_code(world, user_id, template):
    join = Join([Wish(template.id, 1, template.invite_code)])
    answer = await world.matchday.joins.join(user_id, secrets.token_hex(8), template.match_id, join)
    return msgspec.json.decode(answer, type=Receipt).entries[0]


def leave(world, user_id, match, entry, key=None):
    return changes.leave(world.resources, user_id, key or secrets.token_hex(8), match.id, entry.id)


def switch(world, user_id, match, entry, team):
    key = secrets.token_hex(8)
    return changes.switch_team(world.resources, user_id, key, match.id, entry.id, team)


def cancel(world, template, number=1):
    contest = ContestId(template.id, number)
    return world.matchday.cancellations.cancel(None, template.match_id, contest)


async def codes(*calls):
    """Run side by side, and give each one's refusal, or "ok"."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    return sorted(each.code if isinstance(each, Exception) else "ok" for each in results)
