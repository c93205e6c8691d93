import json

import pytest

from matchday.engine.errors import Invalid
from matchday.sports.fpl_picks import read_picks
from tests.command import matchday
from tests.engine.season.league import PLAYERS
from tests.sports.test_football_stats import write_stats

LINE = {"manager": "=A1", "gw": 1, "picks": PLAYERS, "captain": 409, "vice_captain": 305}


def write_picks(folder, *changes):
    path = folder / "picks.jsonl"
    path.write_text("".join(json.dumps(LINE | change) + "\r\n" for change in changes) + "\r\n")
    return path


def test_bad_lines_are_named_and_the_rest_are_scored(tmp_path):
    stats = write_stats(tmp_path, [{"element": p, "element_type": p // 100} for p in PLAYERS])
    picks = write_picks(
        tmp_path,
        {"picks": [*PLAYERS[:14], 999]},
        {"chip": "3xc", "transfer_cost": 28},
        {"picks": PLAYERS[:14]},
        {"captain": 313},
        {"gw": 2},
    )
    run = matchday(
        "season", "score", picks, "--stats", stats, "--rules", "fpl-2025-26", "--format", "csv"
    )
    assert run.stdout == "manager,gw,points,bench_points,net_points\n'=A1,1,26,8,-2\n"
    assert run.returncode == 1
    assert [line.removeprefix(f"{picks}, ") for line in run.stderr.splitlines()] == [
        "line 1: The stats have no row for player 999. (unknown_player)",
        "line 3: Squad: Pick 15 players, not 14. (wrong_size)",
        "line 4: The captain, 313, is on the bench. (armband_on_bench)",
        "line 5: The stats have no gameweek 2. (unknown_gameweek)",
        "Error: 4 of 5 lines could not be scored. (picks_unscored)",
    ]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ([{}, {"chip": "manager"}], "line 2: Invalid enum value 'manager'"),
        ([{"season": "2024-25"}, {"season": "2025-26"}], "picks from 2 seasons"),
        ([], "is empty"),
    ],
)
def test_an_unreadable_picks_file_is_refused_with_its_cause(tmp_path, changes, cause):
    with pytest.raises(Invalid, match=cause):
        read_picks(write_picks(tmp_path, *changes))
