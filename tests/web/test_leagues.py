from tests.season.scene import Scene
from tests.web.browsing import sign_in, submit


async def test_a_head_to_head_league_shows_members_their_matches(client, world, matchday, worker):
    scene = await Scene(world).open(managers=4)
    owner, *friends, outsider = scene.users
    base = f"/seasons/{scene.id}"
    sign_in(client, matchday, owner)
    made = await submit(client, f"{base}/leagues", name="Duels", kind="head_to_head")
    assert made.status_code == 204, made.text
    path = made.headers["location"]
    (league,) = await scene.play.leagues.of_user(owner, scene.id)
    for friend in friends:
        sign_in(client, matchday, friend)
        await submit(client, f"{base}/join", code=f"https://example.org{base}/join/{league.code}")
    shown = await client.get(path)
    assert shown.status_code == 200, shown.text
    assert "3 members" in shown.text
    assert "Average" in shown.text  # The odd one out plays it.

    await scene.close(1)
    await scene.finish(1)
    await scene.settled(1)
    assert "Won the week" in (await client.get(path, params={"gameweek": 1})).text
    for each in (base, f"{base}/transfers", f"{base}/managers/1", f"{base}/table?gameweek=1"):
        assert (await client.get(each)).status_code == 200, each
    assert (await submit(client, f"{path}/remove", manager=1)).status_code == 403
    sign_in(client, matchday, outsider)
    assert (await client.get(path)).status_code == 404
