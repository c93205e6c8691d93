import json
import tarfile

import pytest

from matchday.app.pausing import resume_money
from matchday.audit.report import period_report
from matchday.engine.bundles import verify_bundle
from tests.app.backup.scene import WALLETS, restored, work
from tests.app.backup.stored import FOLDER
from tests.season.scene import Scene
from tests.wallet.scene import WITH_CASH

RELEASES = sorted(FOLDER.glob("*.tar.xz"))
SHAPE = """
    SELECT format('%s.%s %s %s', table_name, column_name, udt_name, is_nullable)
    FROM information_schema.columns WHERE table_schema = 'public' AND table_name !~ '^run_results'
    UNION ALL SELECT indexdef FROM pg_indexes
    WHERE schemaname = 'public' AND tablename !~ '^run_results'
    UNION ALL SELECT format('%s %s', tgrelid::regclass, tgname) FROM pg_trigger
    WHERE NOT tgisinternal
    UNION ALL SELECT format('%s %s', proname, md5(prosrc)) FROM pg_proc
    WHERE pronamespace = 'public'::regnamespace
"""
EDITED = (
    "A migration was edited after the stored data set was made. Add a new one instead or, if that "
    "release is still being built, run `python -m tests.app.backup.stored`."
)


@pytest.fixture
def overrides():
    return WITH_CASH


def test_the_stored_data_sets_are_small():
    assert RELEASES
    assert max(path.stat().st_size for path in RELEASES) < 100_000


@pytest.mark.parametrize("path", RELEASES, ids=lambda path: path.name)
async def test_an_earlier_releases_data_opens_and_its_work_is_finished(
    path, world, settings, tmp_path
):
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    bundle = tmp_path / "backup" / "store" / expected["bundle"]
    assert verify_bundle(bundle, expected["field_hash"]).totals["coins"].prizes == 360

    async with restored(settings, tmp_path / "backup") as old:
        for upgraded, new in zip(old.resources.databases, world.resources.databases, strict=True):
            assert set(await upgraded.fetch(SHAPE)) == set(await new.fetch(SHAPE)), EDITED
        await resume_money(old.resources, None)
        await work(old)
        assert (await old.matchday.settling.progress(expected["unpaid_match"])).state == "done"
        assert await old.rows(WALLETS) == list(map(tuple, expected["wallets_once_paid"]))
        season = Scene(old)
        season.id = expected["season"]
        table = [[rank, manager, str(points)] for rank, manager, points in await season.table()]
        assert table == expected["table"]
        assert await old.breaches() == []
        assert (await period_report(old.resources)).reconciles
