"""Lets a person into the demo. It waits only for someone who has shown that they are there."""

import asyncio
import signal
import time
from datetime import UTC, datetime, timedelta

from litestar.datastructures import State
from litestar.types import ASGIApp, Receive, Scope, Send

from matchday.app.matchday import Matchday
from matchday.cli.output import note
from matchday.contests.entries import entries_of
from matchday.matches.deadlines import move_deadline
from matchday.matches.match import Match
from matchday.web.site import build_pages

KNOCK_SECONDS = 20  # From when the address is printed, for anyone to open it.
SIGN_UP_SECONDS = 120  # From the last page that a stranger looked at.
PICKING = timedelta(minutes=15)
LAST_CALL = timedelta(seconds=30)  # From the first join, to join more.
WATCHED_SECONDS = 120  # A match that someone has a team in is played more slowly.
POLL_SECONDS = 0.25


class Doorway:
    def __init__(self, matchday: Matchday) -> None:
        self._matchday = matchday
        self._wait_until = 0.0
        self.address = ""
        self.users: set[int] = set()  # Those who have been seen signed in.
        self.was_in_time = False

    def pages(self, state: State) -> ASGIApp:
        site = build_pages(state)

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            await site(scope, receive, send)
            # A tab left open since an earlier demo refreshes itself, with nobody there.
            is_a_person = b"x-scripted" not in dict(scope["headers"])
            if is_a_person and (visit := scope["state"].get("visit")):
                self._wait_until = time.monotonic() + SIGN_UP_SECONDS
                if visit.user:
                    self.users.add(visit.user.id)

        return watched

    def invite(self, match: Match) -> None:
        self._wait_until = max(self._wait_until, time.monotonic() + KNOCK_SECONDS)
        note(
            f"Play in this match: open {self.address}/matches/{match.id} and it will wait for you."
        )

    async def hold(self, match: Match) -> float | None:
        """Keep the match open for whoever has come. If anyone has, say how long to play for."""
        while not self.users and time.monotonic() < self._wait_until:  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        if not self.users:
            return None
        self.was_in_time = True
        note("Welcome. Pick a team and join a contest, and the match will start.")
        deadline = await self._close_in(match, PICKING)
        while datetime.now(UTC) < deadline - LAST_CALL:
            resources = self._matchday.resources
            if any([await entries_of(resources, match.id, each) for each in list(self.users)]):
                deadline = await self._close_in(match, LAST_CALL)
                note(f"You are in. The match starts in {LAST_CALL.seconds} seconds.")
            await asyncio.sleep(POLL_SECONDS)
        await asyncio.sleep((deadline - datetime.now(UTC)).total_seconds())
        return WATCHED_SECONDS

    async def linger(self) -> None:
        """Leave the results up for whoever came."""
        if self.users:
            note(f"Your results are at {self.address}/my-matches. Press Ctrl-C to finish.")
            loop, interrupted = asyncio.get_running_loop(), asyncio.Event()
            loop.add_signal_handler(signal.SIGINT, interrupted.set)
            await interrupted.wait()
            loop.remove_signal_handler(signal.SIGINT)

    async def _close_in(self, match: Match, wait: timedelta) -> datetime:
        deadline = datetime.now(UTC) + wait
        await move_deadline(self._matchday.resources, None, match.id, deadline)
        return deadline
