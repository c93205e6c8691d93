import pytest

from matchday.engine.errors import Invalid
from matchday.sports.mappings import read_mappings


def test_ids_are_read_as_a_data_frame_saves_them(tmp_path):
    path = tmp_path / "ids.csv"
    path.write_text("provider_player_id,player_id\n341.0,007\nv1.0,Nobody\n341,007\n")
    assert read_mappings(path) == {"341": "007", "v1.0": None}


@pytest.mark.parametrize(("row", "cause"), [("1,b", "listed again"), ("2,", "blank")])
def test_an_unclear_row_is_refused(tmp_path, row, cause):
    path = tmp_path / "ids.csv"
    path.write_text(f"provider_player_id,player_id\n1,a\n{row}\n")
    with pytest.raises(Invalid, match=cause):
        read_mappings(path)
