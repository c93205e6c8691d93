"""A made-up match as two providers would report it."""

from msgspec.structs import replace

from matchday.engine.scoring import score_players
from matchday.feed import providers, versions
from matchday.feed.corrections import Choice
from matchday.feed.overview import feed_status, side_by_side
from matchday.sports.events import Ball, FeedEvent, renamed, stat_lines
from tests.world import FIXTURE

EVENTS = [each.event for each in FIXTURE.events]
BALLS = [event for event in EVENTS if isinstance(event, Ball)]
SINGLE = next(ball for ball in BALLS if ball.runs == 1 and not ball.wickets)
CATCH = next(b for b in BALLS if b.wickets and b.wickets[0].kind == "caught")
THEIR_IDS = {f"x{player.id}": player.id for player in FIXTURE.players}


def sent(*events, revision=0):
    return [FeedEvent.of(event, revision) for event in events]


def theirs(*events, revision=0):
    """In the second provider's ids."""
    return sent(
        *(renamed(event, lambda player: f"x{player}") for event in events), revision=revision
    )


def amended(*changed):
    by_position = {event.position: event for event in changed}
    return [by_position.get(event.position, event) for event in EVENTS]


def caught_by(fielder, ball=CATCH):
    return replace(ball, wickets=(replace(ball.wickets[0], fielders=(fielder,)),))


def points_of(events):
    """What a clean feed of these events gives, worked out with no database."""
    roles = {player.id: player.role for player in FIXTURE.players}
    points = score_players(FIXTURE.rule_set.scoring, stat_lines(events), roles)
    return {player: earned for player, earned in points.items() if earned.breakdown}


async def two_providers(world):
    """A match fed by `first`, in our ids, and `second`, in its own."""
    resources, match = world.resources, await world.match()
    await providers.add_provider(resources.core, None, "first", uses_our_ids=True)
    await providers.add_provider(resources.core, None, "second")
    await providers.map_players(resources, None, "second", THEIR_IDS)
    await providers.assign(resources, None, match.id, ["first", "second"])
    return match


async def status(world, match):
    return await feed_status(world.resources.core, match.id)


async def latest(world, match):
    return await versions.latest(world.resources.core, match.id)


async def choice(world, match, position, source):
    (row,) = (
        r for r in await side_by_side(world.resources.core, match.id) if r.position == position
    )
    return Choice(position, source, row.mark)
