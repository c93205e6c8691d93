"""Leaderboards, "my teams" and histories, against a sorted list."""

from decimal import Decimal

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matchday.engine.payouts import Verdict, settle
from matchday.feed.finality import sign_off
from matchday.live.standings import HISTORY_STEPS, sampled
from matchday.live.winnings import Ladder
from matchday.matches.fate import abandon_match
from tests.live.scene import CONTESTS, terms
from tests.world import FIXTURE, refused

pytestmark = pytest.mark.feed


async def test_pages_at_any_depth_match_a_sorted_list(scene):
    standings, match_id = scene.live.standings, scene.match.id
    # At version 0 everyone ties, early on most do, and the first two end up as old versions.
    early, *_, newest = [await scene.publish(events) for events in (6, 40, 40, 40)]
    numbers = [0, early, newest]
    for version in numbers:
        for name, (_, entries) in CONTESTS.items():
            expected = await scene.expected(name, version)
            for start in {0, 1, 95, entries // 2, entries * 3 // 5, max(entries - 30, 0), entries}:
                page = await standings.leaderboard(match_id, scene.contests[name], version, start)
                assert page.places == expected[start : start + 100], (name, version, start)
                assert (page.version, page.entries, page.start) == (version, entries, start)
                assert (page.next_cursor is None) == (start + 100 >= entries)
    with refused("no_such_version"):
        await standings.leaderboard(match_id, scene.contests["small"], numbers[-1] + 1)
    with refused("no_such_contest"):
        await standings.leaderboard(match_id, scene.contests["small"]._replace(number=2))
    with refused("bad_page"):
        await standings.leaderboard(match_id, scene.contests["small"], size=101)


async def test_around_me_is_the_page_with_my_entry_in_its_middle(scene):
    standings, version = scene.live.standings, await scene.publish(30)
    owners = dict(zip(scene.field.entry_ids.tolist(), scene.owners.user_ids.tolist(), strict=True))
    for name, contest in scene.contests.items():
        expected = await scene.expected(name, version)
        for position in (0, 3, len(expected) // 2, len(expected) - 1):
            entry_id = expected[position].entry_id
            around = await standings.around_me(scene.match.id, contest, owners[entry_id], entry_id)
            start = max(0, min(position - 5, len(expected) - 11))
            assert around.leaderboard.places == expected[start : start + 11]
        user_id = scene.entrant(name)
        best = next(each.entry_id for each in expected if owners[each.entry_id] == user_id)
        assert (await standings.around_me(scene.match.id, contest, user_id)).entry_id == best
        with refused("no_such_entry"):
            await standings.around_me(scene.match.id, contest, user_id + 1, best)


async def test_my_teams_shows_points_at_once_and_ranks_when_they_are_made(scene):
    standings, user_id = scene.live.standings, scene.entrant("small")
    await scene.publish(30)
    version = await scene.play(30)
    expected = {
        place.entry_id: place for name in CONTESTS for place in await scene.expected(name, version)
    }

    waiting = await standings.my_teams(scene.match.id, user_id)
    assert (waiting.version, waiting.rank_updating) == (version, True)
    for entry in waiting.entries:
        is_large = entry.template_id == scene.contests["large"].template_id
        assert entry.points == expected[entry.entry_id].points
        assert entry.rank == (None if is_large else expected[entry.entry_id].rank)
    assert (await standings.leaderboard(scene.match.id, scene.contests["large"])).version < version

    await scene.live.snapshots.publish(scene.match.id)
    ranked = await standings.my_teams(scene.match.id, user_id)
    assert not ranked.rank_updating
    assert len(ranked.entries) == (scene.owners.user_ids == user_id).sum()
    for entry in ranked.entries:
        place = expected[entry.entry_id]
        assert (entry.points, entry.rank) == (place.points, place.rank)
        assert entry.prize == place.prize or entry.prize == place.prize - 1


async def test_final_projections_are_what_settlement_pays_until_the_match_is_abandoned(scene):
    standings, match_id = scene.live.standings, scene.match.id
    version = await scene.publish(len(FIXTURE.events))
    await sign_off(scene.world.resources, None, match_id, version)
    payouts = settle(scene.field, Verdict(version), await scene.points(version))
    paid = dict(zip(scene.field.entry_ids.tolist(), payouts.amounts.tolist(), strict=True))
    for user_id in {*map(scene.entrant, CONTESTS), *scene.owners.user_ids[:20].tolist()}:
        for entry in (await standings.my_teams(match_id, user_id)).entries:
            runs = entry.template_id != scene.contests["unfilled"].template_id
            assert (entry.runs, entry.prize) == (runs, paid[entry.entry_id] if runs else None)

    await abandon_match(scene.world.resources, None, match_id)
    mine = await standings.my_teams(match_id, scene.entrant("small"))
    assert {(entry.runs, entry.prize) for entry in mine.entries} == {(False, None)}
    page = await standings.leaderboard(match_id, scene.contests["large"])
    assert {place.prize for place in page.places} == {None}


async def test_a_history_has_the_rank_at_each_version_and_is_shared_between_users(scene, tallies):
    numbers = [await scene.play(40) for _ in range(3)]  # No snapshot is made of these.
    numbers.append(await scene.publish(40))
    for name in ("large", "medium"):
        boards = [await scene.expected(name, number) for number in numbers]
        first_row = scene.field.bounds[scene.field.find(*scene.contests[name])]
        for row in (first_row, first_row + 1):
            entry_id, user_id = int(scene.field.entry_ids[row]), int(scene.owners.user_ids[row])
            history = await scene.live.standings.history(scene.match.id, user_id, entry_id)
            places = [next(each for each in board if each.entry_id == entry_id) for board in boards]
            assert list(map(msgspec.structs.astuple, history.moments)) == [
                (number, place.points, place.rank)
                for number, place in zip(numbers, places, strict=True)
            ]
    assert len(tallies) == len(numbers)
    with refused("no_such_entry"):
        await scene.live.standings.history(scene.match.id, user_id + 1, entry_id)

    points = await scene.live.standings.points(scene.match.id, numbers[0])
    totals = {each.player_id: each.points * 100 for each in points.players}
    assert totals == await scene.points(numbers[0])
    assert all(sum(each.breakdown.values(), Decimal()) == each.points for each in points.players)


def test_a_history_is_bounded_and_keeps_choosing_the_same_versions():
    for newest in range(3_000):
        chosen = sampled(newest)
        assert chosen[-1] == newest
        assert min(newest, HISTORY_STEPS // 2) <= len(chosen) <= HISTORY_STEPS
        assert set(sampled(newest + 1)) - set(chosen) == {newest + 1}


@given(st.sampled_from(["guaranteed", "flexible"]), st.integers(2, 40), st.data())
def test_a_ladder_shares_what_the_places_add_up_to(kind, entries, data):
    offered = terms(40, kind, (1, 1, 1_000), (2, 5, 77), (6, 20, 3))
    rank = data.draw(st.integers(1, entries))
    tied = data.draw(st.integers(1, entries - rank + 1))
    shares = [Ladder.of(offered, entries).share(rank, tied, each) for each in range(tied)]
    assert sum(shares) == offered.prizes_for(entries)[rank - 1 : rank - 1 + tied].sum()
    assert shares == sorted(shares, reverse=True)
    assert np.ptp(shares) <= 1
    assert Ladder.of(terms(40, kind), entries).share(rank, tied, 0) == 0
