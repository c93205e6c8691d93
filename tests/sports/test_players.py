import pytest

from matchday.engine.errors import Invalid
from matchday.sports.players import PlayerRow, read_players, read_roles

HEADER = "match_id,player_id,name,side,role,credits,selected_pct\n"


def written(folder, text):
    path = folder / "players.csv"
    path.write_text(text, encoding="utf-8")
    return path


def test_only_the_match_s_rows_are_read(tmp_path):
    rows = (
        "77,007,Opener,Otters,BAT,8.5,61.2\n78,007,Opener,Otters,?,?,\n77,1e5,Opener,Herons,WK,9,"
    )
    assert read_players(written(tmp_path, HEADER + rows), "77") == [
        PlayerRow("007", "Opener", "Otters", "BAT", 85, selected_pct=61.2),
        PlayerRow("1e5", "Opener", "Herons", "WK", 90),
    ]


def test_a_table_with_no_match_id_is_read_whole_in_its_author_s_words(tmp_path):
    text = "ID;Player;Team;Position;Credits;Selected %\na;Opener;Otters;All-rounder;8,5;12,5 %\n"
    assert read_players(written(tmp_path, text), "77") == [
        PlayerRow("a", "Opener", "Otters", "AR", 85, selected_pct=12.5)
    ]


def test_ids_and_roles_are_enough_for_scoring(tmp_path):
    assert read_roles(written(tmp_path, "player_id,role\na,bowl\n"), "77") == {"a": "BOWL"}
    with pytest.raises(Invalid, match="row 3: player a is both BOWL and BAT"):
        read_roles(written(tmp_path, "player_id,role\na,BOWL\na,BAT\n"), "77")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "a header and no players"),
        ("78,a,Opener,Otters,BAT,8,", "no row whose match_id is 77"),
        ("77,,Opener,Otters,BAT,8,", "row 2: player_id is blank"),
        (f"77,a,{'x' * 101},Otters,BAT,8,", "row 2: the name is too long"),
        ("77,a,Opener,Otters,BAT,8.25,", "row 2: credits must be a multiple of 0.1"),
        ("77,a,Opener,Otters,BAT,-8,", "row 2: credits cannot be negative"),
        ("77,a,Opener,Otters,BAT,8,120", "row 2: selected_pct must be from 0 to 100"),
        ("77,a,Opener,Otters,BAT,8,\n77,a,Opener,Otters,BAT,9,", "row 3: player a is listed again"),
    ],
)
def test_a_bad_row_is_named(tmp_path, rows, cause):
    with pytest.raises(Invalid, match=cause):
        read_players(written(tmp_path, HEADER + rows), "77")
