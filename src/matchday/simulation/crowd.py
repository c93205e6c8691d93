"""Simulated users, who do everything through the calls that the API makes for real ones."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import TypeVar

from matchday.app.matchday import Matchday
from matchday.engine.errors import Unavailable
from matchday.infra import answers
from matchday.matches.match import Match
from matchday.matches.publishing import NewMatch, NewPlayer, publish_match
from matchday.simulation.cricket import Fixture
from matchday.users.people import create_users
from matchday.wallet.grants import Grant

Item = TypeVar("Item")

AT_ONCE = 4_000  # Enough to fill every shard's batches.
NAMES_AT_ONCE = 50_000
TRIES = 5


async def publish(matchday: Matchday, fixture: Fixture, key: str) -> Match:
    players = [NewPlayer(p.id, p.name, p.side, p.role, p.credits) for p in fixture.players]
    new = NewMatch(key, fixture.title[:200], datetime.now(UTC) + timedelta(hours=6), players)
    return await publish_match(matchday.resources, None, new, fixture.rule_set)


async def sign_up(matchday: Matchday, users: int, coins: int) -> list[int]:
    """Create users with this much each in their wallets, and return their ids."""
    core = matchday.resources.core
    first = 1 + (await core.fetchval("SELECT max(id) FROM users") or 0)
    names = [f"fan-{number}" for number in range(first, first + users)]
    user_ids: list[int] = []
    for start in range(0, users, NAMES_AT_ONCE):
        user_ids += await create_users(core, names[start : start + NAMES_AT_ONCE])
    if coins:
        grant = Grant(coins)
        await all_at_once(
            user_ids,
            lambda user_id: matchday.money.grants.give(
                answers.ask(user_id, "welcome", grant), None, grant
            ),
        )
    return user_ids


async def all_at_once(items: Iterable[Item], act: Callable[[Item], Awaitable[object]]) -> None:
    """Act for everyone, thousands at a time, and try again when told to, as a good client does."""
    waiting = iter(items)

    async def take_turns() -> None:
        for item in waiting:
            for tries in count(1):
                try:
                    await act(item)
                    break
                except Unavailable:
                    if tries == TRIES:
                        raise
                    await asyncio.sleep(tries)

    try:
        async with asyncio.TaskGroup() as crowd:
            for _ in range(AT_ONCE):
                crowd.create_task(take_turns())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
