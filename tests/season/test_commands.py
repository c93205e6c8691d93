import asyncio
import json
import tempfile

from tests.command import matchday
from tests.world import environment


def test_the_season_demo():
    with tempfile.TemporaryDirectory() as folder:
        options = "--season", "--managers", 150, "--headless", "--format", "json"
        run = matchday("demo", *options, "--data-dir", folder)
    assert run.returncode == 0, run.stderr
    offered = 4 * 230_000 + 870_000
    expected = {"managers": 150, "gameweeks": 4, "rewards": offered, "audit_ok": True}
    assert json.loads(run.stdout) == expected


async def test_a_gameweek_from_the_command_line(scene, settings, worker, tmp_path):
    async def season(command, *arguments):
        variables = environment(settings)
        run = await asyncio.to_thread(matchday, "season", command, "s", *arguments, env=variables)
        assert run.returncode == 0, run.stderr
        return run.stdout

    async def import_files(*more):
        replies = scene.provider.replies(1)
        (tmp_path / "b").write_text(replies.bootstrap.decode(), "utf-8-sig")
        (tmp_path / "f").write_text(replies.fixtures.decode(), "utf-16")
        (tmp_path / "l").write_bytes(replies.live[1])
        await season("import", "--bootstrap", tmp_path / "b", "--fixtures", tmp_path / "f", *more)

    await season("create", "--rules", "fpl-2025-26")
    await import_files("--effective-at", "2020-01-09T01:30Z")
    (tmp_path / "prizes.csv").write_text("from_rank,to_rank,prize\n1,1,49.50\n")
    await season("prizes", tmp_path / "prizes.csv")
    scene.id = 1
    await scene.enter(1)
    scene.provider.play(1)
    await import_files("--live", f"1={tmp_path / 'l'}")
    (week,) = json.loads(await season("status", "--format", "json"))
    await season("check", 1, "--points-version", week["points_version"])
    await scene.settled(1)
    assert (await season("rewards", "--format", "csv")).endswith(",1,49.50,49.50\n")
    assert json.loads(await season("table", "--format", "json"))[0]["name"] == "A squad"
