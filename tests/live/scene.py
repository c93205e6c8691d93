"""A sealed match with a large contest and small ones, and plain answers to compare with."""

from dataclasses import dataclass
from decimal import Decimal

import msgspec
import numpy as np

from matchday.contests.joining import Join, Wish
from matchday.contests.private import PrivateContest, create_private
from matchday.contests.templates import ContestId, Offer, Template, publish_templates
from matchday.engine.field import Entries, FieldPlayer, Header, build_field
from matchday.engine.groups import LARGE_ENTRIES
from matchday.engine.prizes import Tier, pool_of
from matchday.engine.terms import Terms
from matchday.feed import versions
from matchday.feed.ingestion import ingest
from matchday.fields.sealed import store_field
from matchday.live.standings import Place
from matchday.simulation.teams import draw_lineups
from matchday.users.people import names_of
from tests.world import FIXTURE

USERS = 2_000
LINEUPS = 3_000  # Far fewer than entries, so ties are long.


def terms(spots, kind, *tiers):
    prizes = tuple(Tier(*tier) for tier in tiers)
    return Terms(fee=100, spots=spots, pool=pool_of(prizes), prizes=prizes, kind=kind)


# By name: the terms, and the entries in the template's one contest.
CONTESTS = {
    "large": (
        terms(60_000, "flexible", (1, 1, 900_001), (2, 150, 7_003), (151, 30_000, 101)),
        LARGE_ENTRIES,
    ),
    "medium": (terms(5_000, "guaranteed", (1, 3, 5_003), (4, 4_000, 103)), 2_500),
    "small": (terms(7, "fill_or_refund", (1, 1, 400), (2, 3, 101)), 7),
    "unfilled": (terms(9, "fill_or_refund", (1, 1, 800)), 4),
}


@dataclass
class Scene:
    world: object
    match: object
    contests: dict[str, ContestId]
    field: object
    owners: object
    played: int = 0

    @property
    def live(self):
        return self.world.matchday.live

    def path(self, name, version=None):
        middle = "" if version is None else f"/versions/{version}"
        return f"/matches/{self.match.id}{middle}/contests/{self.contests[name].template_id}/1"

    def entrant(self, name):
        return int(self.owners.user_ids[self.field.bounds[self.field.find(*self.contests[name])]])

    async def play(self, events=1):
        """Feed this many events, and more until they make a version. Return its number."""
        before = await versions.latest_number(self.world.resources.core, self.match.id)
        while True:
            batch = FIXTURE.events[self.played : self.played + events]
            assert batch, "The match is over."
            self.played, events = self.played + len(batch), 1
            if (
                version := await ingest(self.world.resources, self.match.id, batch)
            ).number > before:
                return version.number

    async def publish(self, events=1):
        version = await self.play(events)
        await self.live.snapshots.publish(self.match.id)
        return version

    async def points(self, version):
        stored = await versions.load(self.world.resources.core, self.match.id, version)
        return versions.totals(stored.scorecard)

    async def expected(self, name, version):
        """The whole leaderboard, by sorting a list."""
        field, contest = self.field, self.field.find(*self.contests[name])
        points, weights = await self.points(version), self.match.team_rules.weights
        earned = [points.get(player.id, 0) for player in self.match.players]
        by_lineup = [
            sum(weight * earned[player] for weight, player in zip(weights, lineup, strict=True))
            for lineup in field.lineups.tolist()
        ]
        lineups, ties = field.entry_lineups.tolist(), {}
        for row in range(field.bounds[contest], field.bounds[contest + 1]):
            ties.setdefault(by_lineup[lineups[row]], []).append(row)
        offered, entries = CONTESTS[name]
        prizes = offered.prizes_for(entries).tolist()
        users, ids = self.owners.user_ids.tolist(), field.entry_ids.tolist()
        names, places = await names_of(self.world.resources.core, set(users)), []
        for score, rows in sorted(ties.items(), reverse=True):
            rank, shown = len(places) + 1, Decimal(score) / 10_000
            share, odd = divmod(sum(prizes[rank - 1 : rank - 1 + len(rows)]), len(rows))
            for earlier, row in enumerate(rows):
                prize = None if name == "unfilled" else share + (earlier < odd)
                places.append(Place(rank, shown, ids[row], names[users[row]], 1, prize))
        return places


async def set_scene(world):
    """The field is written directly: joining so many would take most of a test's time."""
    resources, match, chance = world.resources, await world.match(), world.chance
    offers = [Offer(name=name, terms=each) for name, (each, _) in CONTESTS.items()]
    templates = await publish_templates(resources, None, match.id, offers)
    sizes = [entries for _, entries in CONTESTS.values()]
    total = sum(sizes)
    entries = Entries(
        chance.permutation(total) + 1,
        chance.choice(await world.users(USERS, coins=0), total),
        np.ones(total, np.int16),
        np.repeat([template.id for template in templates], sizes),
        np.ones(total, np.int32),
        chance.integers(1_000_000, size=total),
        chance.integers(LINEUPS, size=total),
    )
    players = [FieldPlayer(player.id, player.name, player.role) for player in match.players]
    header = Header(match.id, match.rule_set, players, {t.id: t.offer.terms for t in templates})
    field, owners = build_field(header, entries, draw_lineups(FIXTURE, LINEUPS, chance))
    await resources.core.fetch(
        """
        WITH closed AS (UPDATE matches SET state = 'closed' WHERE id = $1)
        INSERT INTO fields (match_id, hash, entries, contests, lineups) VALUES ($1, $2, $3, $4, $5)
        """,
        *(match.id, await store_field(resources, field, owners), total, len(sizes), LINEUPS),
    )
    await world.matchday.live.snapshots.publish(match.id)
    contests = {each.offer.name: ContestId(each.id, 1) for each in templates}
    return Scene(world, match, contests, field, owners)


async def private_contest(world):
    """Sealed. Returns its template, and its creator, one of its two entrants and a stranger."""
    match = await world.match()
    creator, entrant, rival, stranger = await world.users(4, match)
    wanted = PrivateContest(name="Friends", fee=100, spots=2)
    made = await create_private(world.resources, creator, "1", match.id, wanted)
    template = msgspec.json.decode(made, type=Template)
    for user_id in (entrant, rival):
        join = Join([Wish(template.id, 1, template.invite_code)])
        await world.matchday.joins.join(user_id, "1", match.id, join)
    await world.seal(match)
    return template, (creator, entrant, stranger)


def places_of(response):
    assert response.status_code == 200, response.text
    return msgspec.convert(response.json()["places"], list[Place])
