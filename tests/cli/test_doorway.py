"""How the demo waits for a visitor."""

import asyncio
from contextlib import nullcontext
from datetime import timedelta

import httpx

from matchday.cli import doorway as waiting
from matchday.cli.doorway import Doorway
from matchday.cli.hosting import hosting
from tests.web.browsing import sign_in
from tests.world import until


async def test_only_a_person_holds_the_deadline_and_joining_ends_the_wait(
    world, matchday, monkeypatch, capsys
):
    monkeypatch.setattr(waiting, "KNOCK_SECONDS", 0)
    monkeypatch.setattr(waiting, "LAST_CALL", timedelta(seconds=0.3))
    match, doorway = await world.match(), Doorway(matchday)
    template, (user,) = await world.template(match), await world.users(1, match)
    async with (
        hosting(lambda: nullcontext(matchday), 0, doorway.pages) as doorway.address,
        httpx.AsyncClient(base_url=doorway.address) as client,
    ):
        doorway.invite(match)
        assert f"{doorway.address}/matches/{match.id} " in capsys.readouterr().err
        await client.get("/", headers={"x-scripted": "1"})  # A forgotten tab.
        assert await doorway.hold(match) is None
        await doorway.linger()

        await client.get("/")
        holding = asyncio.create_task(doorway.hold(match))
        sign_in(client, matchday, user)
        await client.get("/")

        async def has_moved():
            return (await matchday.matches.get(match.id)).deadline < match.deadline

        await until(has_moved)
        assert not holding.done()
        await world.join(user, template)
        assert await holding == waiting.WATCHED_SECONDS
