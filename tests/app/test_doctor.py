import time
from types import SimpleNamespace

from matchday.app import doctor
from matchday.app.pausing import pause_money
from matchday.infra import locations
from tests.app.backup.scene import played_match, work


async def troubles(settings, **changes):
    found = await doctor.examine(settings.model_copy(update=changes))
    return {(each.subject, each.check): each.detail for each in found if each.result != "ok"}


async def test_the_doctor_names_each_fault_and_what_to_do(world, settings, tmp_path, monkeypatch):
    await played_match(world)
    await work(world)
    files = world.resources.store.names()
    assert await troubles(settings) == {}
    assert world.resources.store.names() == files

    found = await troubles(
        settings, data_dir=tmp_path / "other", valkey_url=f"unix://{tmp_path}/none"
    )
    assert found.keys() == {("store", "files"), ("valkey", "server")}
    assert "MATCHDAY_VALKEY_URL" in found["valkey", "server"]
    (tmp_path / "a file").touch()
    assert list(await troubles(settings, data_dir=tmp_path / "a file")) == [("store", "access")]
    gone = locations.with_database(settings.database_url, "gone")
    assert "restore it" in (await troubles(settings, season_url=gone))["season", "server"]
    assert "matchday init" in (await troubles(settings, database_url=gone))["core", "server"]

    await pause_money(world.resources, None, "A drill.")
    await world.match()
    await world.resources.core.fetch("UPDATE pgqueuer SET execute_after = now() - '1h'::interval")
    await world.resources.shards[1].fetch(
        "DELETE FROM _pogo_migration WHERE migration_id ~ 'teams$'"
    )
    monkeypatch.setattr(doctor, "time", SimpleNamespace(time=lambda: time.time() - 5))
    monkeypatch.setattr(doctor, "DURABILITY", ("fsync", "log_duration"))  # One that is off.
    found = await troubles(settings)
    for check, advice in {
        ("core", "money"): "resume-money",
        ("core", "jobs"): "matchday worker",
        ("shard_0", "clock"): "NTP",
        ("shard_0", "fsync"): "Turn log_duration on",
        ("shard_1", "schema"): "matchday migrate",
    }.items():
        assert advice in found[check]
