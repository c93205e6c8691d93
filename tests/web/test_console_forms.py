import html
import re

import pytest
from msgspec.structs import replace

from matchday.engine.prizes import Tier
from matchday.feed.overview import side_by_side
from matchday.matches.match import load_match
from matchday.sports.events import PlayerStats, Result, Substitute, TeamSheet, Wicket
from matchday.wallet.adjustments import list_adjustments
from matchday.wallet.dossier import look_up
from matchday.web.console.plots import MOST_TICKS, prize_plot
from tests.feed.scene import CATCH, EVENTS
from tests.web.browsing import sign_in, submit
from tests.web.console_scene import PLAYERS, YEAR


async def test_a_deadline_is_never_guessed_at(world, client):
    match = await world.match()
    sign_in(client, world.matchday, await world.staff("operator"))
    for typed, zone, cause in [
        (f"{YEAR}-03-26T19:30", "", "not a time zone"),
        (f"{YEAR}-03-26T19:30", "IST", "not a time zone"),
        ("2060-10-31T01:30", "Europe/London", "The clocks change"),
        ("2020-03-26T19:30", "UTC", "would close the match for good"),
    ]:
        path = f"/console/matches/{match.id}/deadline"
        assert cause in (await submit(client, path, deadline=typed, zone=zone)).text
    new = {"title": "Again", "deadline": f"{YEAR}-03-26T19:30", "zone": "UTC", "pasted": PLAYERS}
    again = await submit(client, "/console/publish/match", key=match.key, **new)
    assert "already a match with the key" in again.text
    assert await load_match(world.resources.core, match.id) == match


async def test_a_scorer_enters_and_retracts_every_kind_of_event(world, client):
    match = await world.match()
    sign_in(client, world.matchday, await world.staff("scorer"))
    feed, player = f"/console/matches/{match.id}/feed", match.players[12]

    async def standing_after(position, **fields):
        preview = await submit(client, f"{feed}/preview", **fields)
        assert preview.status_code == 200, preview.text
        previewed = html.unescape(re.search('name="previewed" value="(.*?)"', preview.text)[1])
        for _ in range(2):
            assert (await submit(client, f"{feed}/event", previewed=previewed)).status_code == 204
        rows = await side_by_side(world.resources.core, match.id)
        return next(row.event for row in rows if row.position == position)

    run_out = replace(CATCH, wickets=(Wicket(CATCH.batter, "run_out", (None, CATCH.bowler)),))
    numbers = ("innings", "over", "delivery", "runs", "wides", "no_balls", "byes", "leg_byes")
    names = (*numbers, "penalty", "balls_per_over", "batter", "bowler")
    ball = {name: getattr(CATCH, name) for name in names} | {"kind": "ball"}
    out = {
        "wicket": ["run_out", ""],
        "out_0": CATCH.batter,
        "fielders_0": ["nobody:", CATCH.bowler],
    }
    sheet = next(each for each in EVENTS if isinstance(each, TeamSheet))
    stats = {"kind": "stats", "player": player.id, "period": 1, "stat_runs": 7, "stat_fours": ""}
    for event, fields in [
        (sheet, {"kind": "team_sheet", "side": sheet.side, "players": list(sheet.players)}),
        (Substitute(player.side, player.id), {"kind": "substitute", "player": player.id}),
        (run_out, ball | out),
        (PlayerStats(player.id, {"runs": 7}, 1), stats),
        (Result(winner=player.side), {"kind": "result", "winner": player.side}),
    ]:
        assert await standing_after(event.position, **fields) == event
        assert (await client.get(f"{feed}/event", params={"position": event.position})).is_success
    assert await standing_after(CATCH.position, **ball, retract="yes") is None
    wrong = await submit(client, f"{feed}/preview", **ball | {"wides": 1, "runs": 4})
    assert (wrong.status_code, "a wide cannot" in wrong.text) == (422, True)


async def test_what_staff_do_for_a_user_takes_effect(world, client):
    (user,) = await world.users(1)
    sign_in(client, world.matchday, await world.staff("admin"))
    for action, fields in {
        "profile": {"region": "gb", "born_on": "1990-01-31", "is_verified": "yes"},
        "pause": {"kind": "time_out", "days": 7},
        "roles": {"roles": ["scorer", "support"]},
        "adjustments": {"direction": "take", "amount": "2.50", "reason": "Twice granted"}
        | {"account": "deposit", "currency": "coins"},
    }.items():
        done = await submit(client, f"/console/users/{user}/{action}", **fields)
        assert done.status_code == 204, done.text
    found = await look_up(world.resources, None, user)
    assert (found.profile.region, found.profile.is_verified) == ("GB", True)
    assert (found.pause.kind, found.user.roles) == ("time_out", ["scorer", "support"])
    assert [each.amount for each in await list_adjustments(world.resources)] == [-250]


@pytest.mark.parametrize(
    "tiers",
    [[Tier(1, 1, 1)], [Tier(1, 9, 500)], [Tier(1, 1, 10**15), Tier(2, 100_000_000, 1)]],
)
def test_any_prize_table_stays_inside_its_plot(tiers):
    plot = prize_plot(tiers)
    ticks = [tick.percent for tick in plot.ranks + plot.prizes]
    assert all(0 <= float(each) <= 100 for each in re.split("[ ,]", plot.steps) + ticks)
    assert 1 <= len(plot.ranks) <= MOST_TICKS
    assert 1 <= len(plot.prizes) <= MOST_TICKS
