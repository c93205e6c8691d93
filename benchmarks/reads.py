"""Leaderboard pages over HTTP while balls arrive, against the same server answering a constant.

One server process is read on 64 connections, with no cache in front of it. Balls arrive through
the baseline's turns too, since scoring and ranking them takes from the same cores.
"""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import httpx
import msgspec
import numpy as np

from benchmarks import load, rig
from benchmarks.result import Result, require
from matchday.app.duties import working
from matchday.app.matchday import Matchday
from matchday.contests.joining import Join, Wish
from matchday.contests.templates import Offer, publish_templates
from matchday.engine.prizes import Tier
from matchday.engine.scores import score_lineups, tariff
from matchday.engine.terms import Terms
from matchday.engine.units import SCORE_SCALE
from matchday.feed import versions
from matchday.feed.ingestion import ingest
from matchday.fields.sealed import seal_of
from matchday.live.standings import Leaderboard
from matchday.matches.deadlines import close_match
from matchday.simulation import crowd
from matchday.simulation.cricket import Fixture
from matchday.simulation.teams import draw_lineups
from matchday.teams.picks import decode

TEAMS = 5  # Each user enters all of theirs in the mega contest, and one in a head-to-head.
FEE = 100
CONNECTIONS = 64
BALL_SECONDS = 0.5  # Real balls are some thirty seconds apart.
EVENTS_BEFORE = 40  # So that scores have spread out.
ROUNDS = 3  # Of ours and the baseline in turn, so that a noisy moment falls on both.


@dataclass(frozen=True)
class Scene:
    match_id: int
    contest: str  # Its path.
    entries: int
    tokens: list[str]


def run(quick: bool, seed: int) -> Result:
    fixture = rig.fixture(seed)
    with rig.installation() as settings:
        users = 11_000 if quick else 100_000
        scene = rig.within(settings, partial(_prepare, fixture, users, seed))
        with rig.listening(settings, "-m", "benchmarks.reads_server") as port:
            result = rig.within(
                settings, partial(_measure, fixture, scene, port, 1 if quick else 4)
            )
        rig.audit(settings)
    return result


async def _prepare(fixture: Fixture, users: int, seed: int, matchday: Matchday) -> Scene:
    resources, entries = matchday.resources, users * TEAMS
    user_ids = await crowd.sign_up(matchday, users, FEE * (TEAMS + 1))
    match = await crowd.publish(matchday, fixture, "reads")
    prizes = (Tier(1, entries // 2, 160),)
    mega = Terms(fee=FEE, spots=entries, pool=entries * 80, prizes=prizes)
    duel = Terms(fee=FEE, spots=2, pool=180, prizes=(Tier(1, 1, 180),))
    offers = [
        Offer(name="Mega", terms=mega, max_per_user=TEAMS),
        Offer(name="Head-to-head", terms=duel, max_contests=users),
    ]
    large, small = await publish_templates(resources, None, match.id, offers)
    lineups = iter(draw_lineups(fixture, entries, np.random.default_rng(seed)))
    teams = range(1, TEAMS + 1)
    await crowd.all_at_once(
        ((user_id, team, next(lineups).tobytes()) for team in teams for user_id in user_ids),
        lambda each: matchday.teams.save(each[0], match.id, each[1], decode(match, each[2])),
    )
    join = Join([Wish(small.id, 1), *(Wish(large.id, team) for team in teams)])
    await crowd.all_at_once(user_ids, lambda each: matchday.joins.join(each, "1", match.id, join))
    await close_match(resources, None, match.id)
    async with working(matchday):
        while await seal_of(resources.core, match.id) is None:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    await ingest(resources, match.id, fixture.events[:EVENTS_BEFORE])
    tokens = [f"Bearer {matchday.tokens.issue(each).token}" for each in user_ids]
    return Scene(match.id, f"/v1/matches/{match.id}/contests/{large.id}/1", entries, tokens)


async def _measure(
    fixture: Fixture, scene: Scene, port: int, seconds: float, matchday: Matchday
) -> Result:
    async def bowl() -> None:
        for event in fixture.events[EVENTS_BEFORE:]:
            await ingest(matchday.resources, scene.match_id, [event])
            await asyncio.sleep(BALL_SECONDS)

    async def read(requests: Iterable[bytes], seconds: float) -> load.Measured:
        measured = await load.sending(port, cycle(requests), seconds, CONNECTIONS)
        require(set(measured.statuses) == {200}, f"reads were refused: {measured.statuses}")
        return measured

    def as_users(path: str) -> list[bytes]:
        return [load.request("GET", path, headers={"Authorization": t}) for t in scene.tokens]

    board = f"{scene.contest}/leaderboard"
    starts = np.random.default_rng(0).integers(scene.entries, size=20_000)
    compared = [load.request("GET", board)], [load.request("GET", "/v1/constant")]
    beside = {
        "the pointer": [load.request("GET", f"/v1/matches/{scene.match_id}/latest")],
        "my teams, six entries each": as_users(f"/v1/matches/{scene.match_id}/my-teams"),
        "around me": as_users(f"{scene.contest}/around-me"),
        "pages at random depths": [load.request("GET", f"{board}?start={n}") for n in starts],
    }
    async with working(matchday), httpx.AsyncClient(timeout=60) as client:

        async def checked_version() -> int:
            body = (await client.get(f"http://127.0.0.1:{port}{board}")).content
            return await _check(matchday, scene, msgspec.json.decode(body, type=Leaderboard))

        await matchday.live.snapshots.publish(scene.match_id)
        for requests in (*compared, *beside.values()):
            await load.sending(port, requests, 0.1, 1)  # Loads the field, and compiles.
        first, began = await checked_version(), time.monotonic()
        bowling = asyncio.create_task(bowl())
        rounds = [[await read(each, seconds) for each in compared] for _ in range(ROUNDS)]
        details: dict[str, float | str] = {"entries in the contest": scene.entries}
        for name, requests in beside.items():
            details[name] = _describe(await read(requests, seconds))
        require(not bowling.done(), "the balls stopped")
        bowling.cancel()
        made = await checked_version() - first
        require(made > 0, "the leaderboard never moved")
    details["versions"] = f"{made} in {time.monotonic() - began:.0f} s"
    ours, baseline = (
        sorted(turns, key=lambda each: each.per_second)[ROUNDS // 2]
        for turns in zip(*rounds, strict=True)
    )
    details |= {"the top 100": _describe(ours), "a constant": _describe(baseline)}
    ratio = ours.per_second / baseline.per_second
    return Result("pages/s", ours.per_second, baseline.per_second, ratio, details)


async def _check(matchday: Matchday, scene: Scene, page: Leaderboard) -> int:
    field = (await matchday.fields.get(scene.match_id)).field
    version = await versions.load(matchday.resources.core, scene.match_id, page.version)
    worth, step = tariff(field.header, versions.totals(version.scorecard))
    scores = score_lineups(field.lineups, worth)[field.entry_lineups[field.rows_of(0)]]
    best = np.argsort(-scores, kind="stable")[:100]
    require(
        [(place.entry_id, int(place.points * SCORE_SCALE)) for place in page.places]
        == [(field.entry_ids[row], int(scores[row]) * step) for row in best],
        "the top 100 differs from a plain sort",
    )
    return page.version


def _describe(measured: load.Measured) -> str:
    return f"{measured.per_second:,.0f}/s, p99 {measured.p99_ms:.0f} ms"
