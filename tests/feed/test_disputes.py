"""Two providers that differ, stall and die, and the scorer between them."""

import pytest
from msgspec.structs import replace

from matchday.app.duties import working
from matchday.feed import finality, providers
from matchday.feed.corrections import correct, preview, resolve
from matchday.feed.finality import WindowPassed, sign_off
from matchday.feed.ingestion import ingest
from matchday.feed.overview import side_by_side
from matchday.feed.rescoring import rescore
from matchday.feed.versions import changes
from matchday.matches.match import load_match
from matchday.sports.events import Ball, FeedEvent, PlayerStats, Result
from tests.feed.scene import (
    BALLS,
    CATCH,
    EVENTS,
    SINGLE,
    amended,
    caught_by,
    choice,
    latest,
    points_of,
    sent,
    status,
    theirs,
    two_providers,
)
from tests.world import refused, until

pytestmark = pytest.mark.feed


async def test_a_dispute_is_ruled_on_and_reopens_when_a_provider_revises(world):
    resources, match = world.resources, await two_providers(world)
    scorer, position = await world.staff("scorer"), CATCH.position
    terse = replace(CATCH, runs=2, wickets=(replace(CATCH.wickets[0], fielders=()),))
    await ingest(resources, match.id, sent(*EVENTS), "first")
    version = await ingest(resources, match.id, theirs(*amended(terse)), "second")
    assert (version.scorecard.disputes, version.scorecard.points) == ([position], points_of(EVENTS))
    (row,) = await side_by_side(resources.core, match.id, only_differing=True)
    assert (row.source, [side.differs for side in row.sides]) == ("first", [False, True, False])
    assert row.sides[1].deltas[CATCH.batter] > 0

    side = await choice(world, match, position, "second")
    version = await resolve(resources, scorer, match.id, [side])
    with_its_fielder = points_of(amended(replace(CATCH, runs=2)))
    assert (version.scorecard.disputes, version.scorecard.points) == ([], with_its_fielder)
    assert (await status(world, match)).window_ends_at is None  # The providers still disagree.
    await sign_off(resources, scorer, match.id, version.number)

    revision = (await load_match(resources.core, match.id)).revision
    side = await choice(world, match, position, "second")
    version = await ingest(
        resources, match.id, theirs(replace(terse, runs=3), revision=1), "second"
    )
    assert (version.scorecard.disputes, version.is_final) == ([position], False)
    assert (await load_match(resources.core, match.id)).revision == revision + 1
    with refused("position_changed"):
        await resolve(resources, scorer, match.id, [side])
    version = await resolve(
        resources, scorer, match.id, [await choice(world, match, position, "scorer")]
    )
    assert (version.scorecard.disputes, version.scorecard.points) == ([], with_its_fielder)
    query = "SELECT action FROM audit_trail WHERE actor_id = $1 ORDER BY id"
    assert [action for (action,) in await resources.core.fetch(query, scorer)] == [
        *("match.dispute_resolved", "match.points_final", "match.dispute_resolved")
    ]
    assert await world.breaches() == []


async def test_differences_are_weighed_together(world):
    resources, match = world.resources, await two_providers(world)
    dots = [Ball(1, 0, n, SINGLE.batter, SINGLE.bowler) for n in range(1, 7)]
    one, two = (replace(dots[n], runs=1) for n in (0, 1))
    await ingest(resources, match.id, sent(one, *dots[1:]), "first")
    version = await ingest(resources, match.id, theirs(dots[0], two, *dots[2:]), "second")
    assert version.scorecard.disputes == []  # The same run, a ball later.

    # Taking away either wide alone would make no maiden.
    await ingest(resources, match.id, theirs(*dots, revision=1), "second")
    wides = [replace(dot, wides=1) for dot in dots[:2]]
    version = await ingest(resources, match.id, sent(*wides, revision=1), "first")
    assert version.scorecard.disputes == [wide.position for wide in wides]


async def test_a_ball_or_a_result_that_one_provider_denies_is_disputed(world):
    resources, match = world.resources, await two_providers(world)
    extra = replace(SINGLE, delivery=30, runs=4)
    await ingest(resources, match.id, sent(*EVENTS[:-1]), "first")
    second = [each for each in EVENTS[:-1] if each != SINGLE]
    version = await ingest(resources, match.id, theirs(*second, extra), "second")
    assert version.scorecard.disputes == []  # Either may still be on its way.
    await ingest(resources, match.id, sent(EVENTS[-1]), "first")
    version = await ingest(resources, match.id, sent(Result(no_result=True)), "second")
    assert set(version.scorecard.disputes) == {SINGLE.position, extra.position, "result"}
    sides = [await choice(world, match, each, "first") for each in version.scorecard.disputes]
    version = await resolve(resources, None, match.id, sides)
    assert (version.scorecard.disputes, version.scorecard.points) == ([], points_of(EVENTS))


async def test_stat_lines_are_compared_at_the_end_on_what_both_keep(world):
    resources, match = world.resources, await two_providers(world)
    line = PlayerStats(SINGLE.batter, {"runs": 9, "catches": 1})
    behind = PlayerStats(SINGLE.batter, {"runs": 5}, unknown=("catches",))
    await ingest(resources, match.id, sent(line, Result()), "first")
    assert not (await ingest(resources, match.id, theirs(behind), "second")).scorecard.disputes
    version = await ingest(resources, match.id, sent(Result()), "second")
    assert version.scorecard.disputes == [line.position]
    await ingest(
        resources, match.id, theirs(replace(behind, stats={"runs": 9}), revision=1), "second"
    )
    assert (await status(world, match)).window_ends_at is not None


@pytest.mark.parametrize("overrides", [{"feed_stall_seconds": 0.2}])
async def test_points_fall_over_when_the_primary_stalls_and_come_back(world):
    resources, match = world.resources, await two_providers(world)
    await ingest(resources, match.id, sent(*EVENTS[:50]), "first")
    version = await ingest(resources, match.id, theirs(*EVENTS[:100]), "second")
    assert version.scorecard.points == points_of(EVENTS[:50])
    first, second = (await status(world, match)).providers
    assert (first.lag_seconds > 0, first.missing, second.lag_seconds) == (True, 50, 0)

    async def has_fallen_over():
        return (await status(world, match)).fell_over_at is not None

    async with working(world.matchday):
        await until(has_fallen_over)
    assert (await latest(world, match)).scorecard.points == points_of(EVENTS[:100])

    # It returns with a gap, and the second provider's balls stand until that is filled.
    version = await ingest(resources, match.id, sent(*EVENTS[90:110]), "first")
    assert version.scorecard.points == points_of(EVENTS[:110])
    assert await has_fallen_over()
    assert await ingest(resources, match.id, sent(*EVENTS[50:90]), "first") == version
    assert not await has_fallen_over()
    assert await ingest(resources, match.id, theirs(*EVENTS[:120]), "second") == version
    assert await world.breaches() == []


@pytest.mark.parametrize("overrides", [{"feed_stall_seconds": 0}])
async def test_a_fall_over_replaces_stale_totals_and_never_adds_them_to_balls(world):
    resources, match, by_ball = world.resources, await two_providers(world), await world.match()
    early, late = (PlayerStats(SINGLE.batter, {"runs": runs}, 1) for runs in (1, 7))
    await ingest(resources, match.id, sent(early), "first")
    await ingest(resources, match.id, theirs(late), "second")
    assert (await rescore(resources, match.id)).scorecard.points == points_of([late])

    await providers.assign(resources, None, by_ball.id, ["first", "second"])
    await ingest(resources, by_ball.id, sent(SINGLE), "first")
    await ingest(resources, by_ball.id, theirs(late, Result()), "second")
    scorecard = (await rescore(resources, by_ball.id)).scorecard
    assert (scorecard.points, scorecard.is_over) == (points_of([SINGLE]), True)


async def test_the_window_runs_only_while_every_provider_is_complete_and_agrees(world):
    resources, match = world.resources, await two_providers(world)
    chase = [ball for ball in BALLS if ball.innings == 2]

    async def window():
        return (await status(world, match)).window_ends_at

    await ingest(resources, match.id, sent(*EVENTS), "first")
    assert await window() is None
    version = await ingest(resources, match.id, theirs(*chase, EVENTS[-1]), "second")
    assert (version.scorecard.disputes, await window()) == ([], None)
    await ingest(resources, match.id, theirs(*BALLS), "second")
    interrupted = await window()
    await providers.assign(resources, None, match.id, ["first", "second", "local"])
    assert await window() is None
    await providers.assign(resources, None, match.id, ["first", "second"])
    await finality.end_window(resources, WindowPassed(match.id, interrupted))
    assert await latest(world, match) == version
    await finality.end_window(resources, WindowPassed(match.id, await window()))
    assert (await latest(world, match)).is_final

    guessed = await world.match()
    await ingest(resources, guessed.id, sent(*amended(replace(SINGLE, unknown=("non_boundary",)))))
    feed = await status(world, guessed)
    assert (feed.window_ends_at, feed.can_sign_off) == (None, True)


async def test_a_scorer_carries_on_when_both_providers_are_dead(world):
    resources, match = world.resources, await two_providers(world)
    version = await ingest(resources, match.id, sent(*EVENTS[:100]), "first")
    rest = sent(*EVENTS[100:])

    query = "SELECT (SELECT count(*) FROM feed_events), (SELECT count(*) FROM audit_trail)"
    counts = await resources.core.fetchrow(query)
    seen = await preview(resources, match.id, rest)
    assert (await resources.core.fetchrow(query), await latest(world, match)) == (counts, version)
    after = await correct(resources, None, match.id, rest)
    assert after.scorecard == seen.scorecard
    assert seen.deltas == changes(version.scorecard, after.scorecard) != {}
    assert after.scorecard.points == points_of(EVENTS)
    assert await correct(resources, None, match.id, rest) == after

    after = await correct(resources, None, match.id, [FeedEvent(SINGLE.position, None, 5)])
    assert after.scorecard.points == points_of(each for each in EVENTS if each != SINGLE)
    for code, events in [
        ("revision_stale", sent(SINGLE, revision=4)),
        ("revision_reused", sent(SINGLE, revision=5)),
        ("unknown_player", sent(caught_by("a typo"), revision=9)),
        ("no_such_position", [FeedEvent("ball/9/9/9", None)]),
    ]:
        with refused(code):
            await preview(resources, match.id, events)
        with refused(code):
            await correct(resources, None, match.id, events)
    assert (await status(world, match)).window_ends_at is None
    await sign_off(resources, None, match.id, after.number)
