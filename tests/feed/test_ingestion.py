"""A disorderly feed, unknown players and team sheets."""

import asyncio
import random

import pytest
from msgspec.structs import replace

from matchday.feed import providers
from matchday.feed.finality import sign_off
from matchday.feed.ingestion import ingest
from matchday.matches.fate import abandon_match
from matchday.matches.match import load_match
from matchday.matches.publishing import NewMatch, NewPlayer, publish_match
from matchday.sports.events import FeedEvent, PlayerStats, Result, TeamSheet, renamed
from tests.feed.scene import (
    BALLS,
    EVENTS,
    SINGLE,
    THEIR_IDS,
    latest,
    points_of,
    sent,
    status,
    theirs,
    two_providers,
)
from tests.world import refused, until

pytestmark = pytest.mark.feed


async def test_a_disorderly_feed_gives_the_points_of_a_clean_one(world):
    for seed in range(3):
        chance, match = random.Random(seed), await world.match()
        wrong = chance.sample([ball for ball in BALLS if not ball.wides], 30)
        phantom = replace(SINGLE, delivery=40, runs=6)
        log = [
            *sent(*EVENTS, revision=2),
            *sent(*(replace(ball, runs=ball.runs + 1) for ball in wrong), phantom),
            *(FeedEvent(ball.position, None, 1) for ball in (*wrong[:10], phantom)),
        ]
        log += chance.sample(log, 60)
        chance.shuffle(log)
        batches = [log[start : start + 40] for start in range(0, len(log), 40)]
        await asyncio.gather(*(ingest(world.resources, match.id, each) for each in batches))
        version = await latest(world, match)
        assert version.scorecard.points == points_of(EVENTS)
        assert await ingest(world.resources, match.id, log) == version
    assert await world.breaches() == []


async def test_what_can_never_be_scored_is_refused_whole(world):
    match = await world.match()
    version = await ingest(world.resources, match.id, sent(SINGLE))
    for code, event in [
        ("revision_reused", replace(SINGLE, runs=2)),
        ("event_invalid", replace(SINGLE, delivery=30, runs=500)),
        ("unknown_stat", PlayerStats(SINGLE.batter, {"rnus": 3})),
        ("points_out_of_range", PlayerStats("not mapped yet", {"wickets": 100_000})),
    ]:
        with refused(code):
            await ingest(world.resources, match.id, sent(Result(), event))
    assert await latest(world, match) == version


async def test_an_unknown_player_blocks_finality_until_mapped(world):
    resources, match, ended = world.resources, await world.match(), await world.match()
    await providers.add_provider(resources.core, None, "second")
    batter, bowler = f"x{SINGLE.batter}", f"x{SINGLE.bowler}"
    known = {theirs: ours for theirs, ours in THEIR_IDS.items() if theirs != batter}
    await providers.map_players(resources, None, "second", known)
    for each in (match, ended):
        await providers.assign(resources, None, each.id, ["second"])
        version = await ingest(resources, each.id, theirs(*EVENTS), "second")
    await abandon_match(resources, None, ended.id)
    without_him = {p: earned for p, earned in points_of(EVENTS).items() if p != SINGLE.batter}
    assert version.scorecard.points == without_him
    (unknown,) = (await status(world, match)).unknown_players
    assert (unknown.provider_player_id, SINGLE.position in unknown.positions) == (batter, True)
    with refused("unknown_players"):
        await sign_off(resources, None, match.id, version.number)

    # A mapping that has him bowl to himself is flagged, and stops nothing else.
    await providers.map_players(resources, None, "second", {batter: SINGLE.bowler})
    flagged = (await latest(world, match)).scorecard.unknown_players
    assert flagged == sorted([f"second:{batter}", f"second:{bowler}"])

    assert await providers.map_players(resources, None, "second", THEIR_IDS) == [match.id]
    version = await latest(world, match)
    assert version.scorecard.points == points_of(EVENTS)
    await sign_off(resources, None, match.id, version.number)

    await providers.map_players(resources, None, "second", {batter: None}, match.id)
    await providers.map_players(resources, None, "second", THEIR_IDS)
    version = await latest(world, match)
    assert (version.scorecard.points, version.is_final) == (without_him, False)
    await sign_off(resources, None, match.id, version.number)
    assert (await latest(world, ended)).scorecard.unknown_players == [f"second:{batter}"]
    assert await world.breaches() == []


async def test_team_sheets_can_change_and_be_retracted_until_the_first_ball(world):
    resources, match = world.resources, await two_providers(world)
    sheet = EVENTS[0]
    reserve = next(
        p.id for p in match.players if p.side == sheet.side and p.id not in sheet.players
    )

    async def announced():
        players = (await load_match(resources.core, match.id)).players
        return {p.id for p in players if p.is_announced}

    await ingest(resources, match.id, theirs(replace(sheet, side="HBR")), "second")
    assert await announced() == set(sheet.players)
    changed = TeamSheet("Harbour CC", (*sheet.players[1:], reserve))
    version = await ingest(resources, match.id, sent(changed), "first")
    assert await announced() == set(version.scorecard.points) == set(changed.players)
    assert version.scorecard.disputes == [sheet.position]
    version = await ingest(resources, match.id, [FeedEvent(changed.position, None, 1)], "first")
    assert await announced() == set(version.scorecard.points) == set()

    unmapped = renamed(EVENTS[1], lambda p: "debutant" if p == EVENTS[1].players[0] else f"x{p}")
    await ingest(resources, match.id, sent(unmapped), "second")
    assert await announced() == set()
    await providers.map_players(resources, None, "second", {"debutant": EVENTS[1].players[0]})
    assert await announced() == set(EVENTS[1].players)

    assert (await load_match(resources.core, match.id)).state == "open"
    await ingest(resources, match.id, theirs(BALLS[0]), "second")
    assert (await load_match(resources.core, match.id)).state == "closed"


async def test_a_debutant_added_after_the_team_sheet_is_announced(world, worker):
    resources, match, sheet = world.resources, await world.match(), EVENTS[0]
    with_him = replace(sheet, players=(*sheet.players[1:], "debutant"))
    version = await ingest(resources, match.id, sent(with_him))
    assert version.scorecard.unknown_players == ["debutant"]
    debutant = NewPlayer("debutant", "Debutant", sheet.side, "BAT", 80)
    new = NewMatch(match.key, match.title, match.deadline, [debutant])
    await publish_match(resources, None, new, match.rule_set)

    async def is_announced():
        return (await load_match(resources.core, match.id)).players[-1].is_announced

    await until(is_announced)
    scorecard = (await latest(world, match)).scorecard
    assert (scorecard.unknown_players, "debutant" in scorecard.points) == ([], True)


async def test_the_audit_finds_points_that_the_log_does_not_give(world):
    match = await world.match()
    await ingest(world.resources, match.id, sent(*EVENTS))
    await world.resources.core.fetch(
        "INSERT INTO feed_events VALUES ($1, 'local', $2, 1, NULL)", match.id, SINGLE.position
    )
    (breach,) = await world.breaches()
    assert "follow from its feed" in breach.check
