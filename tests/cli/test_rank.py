import json

import pytest

from tests.command import matchday
from tests.sports.test_draftkings import write_export


@pytest.fixture
def files(tmp_path):
    players = [("Ada", "F", "10.5")]
    standings = write_export(tmp_path, ["F Ada", "", "F Ada"], players, ids=[30, 10, 20])
    (prizes := tmp_path / "prizes.csv").write_text("from_rank,to_rank,prize\n1,1,6.01\n2,4,1\n")
    return standings, "--prizes", prizes


def test_the_pool_is_paid_out_and_the_earlier_entry_gets_the_odd_unit(files):
    run = matchday("rank", *files, "--format", "csv")
    assert run.stdout == (
        "entry_id,points,rank,prize\n20,10.5,1,3.95\n30,10.5,1,3.94\n10,0,3,1.12\n"
    )
    assert "pays 4 places and there are 3 entries" in run.stderr


def test_without_prizes_nobody_wins_anything(files):
    run = matchday("rank", files[0], "--format", "json")
    assert json.loads(run.stdout)[0] == {"entry_id": "20", "points": 10.5, "rank": 1, "prize": 0}
    assert run.stderr == ""


def test_a_table_that_misses_the_given_pool_is_refused(files):
    run = matchday("rank", *files, "--pool", 9)
    assert (run.returncode, run.stdout) == (1, "")
    assert "add up to 9.01, and the pool is 9.00" in run.stderr
