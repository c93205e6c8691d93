from datetime import UTC, datetime

import pytest

from matchday.engine.errors import Invalid
from matchday.sports.fixtures import read_fixtures
from matchday.sports.times import read_moment, zone_named
from tests.world import refused

FIXTURES = (
    "Match,Home team,Away team,Date,Time,Zone\n7,Otters,Owls,26 Mar 2027,7:30 pm,Asia/Kolkata\n"
)
PLAYERS = "match_id,id,name,team,role,credits\n7.0,007,Opener,otters,BAT,9.5\n"
PLAYERS += "".join(f"8,x{shirt},Other,Rooks,WK,8\n" for shirt in range(5))  # Of a later match.


@pytest.mark.parametrize(
    "text",
    [
        *("2027-03-26T14:00:00Z", "2027-03-26 19:30+05:30", "2027/03/26 09:00 -05"),
        *("26/03/2027 19:30", "3/26/2027 7:30 PM", "March 26, 2027, 14:00 UTC"),
        *("26.03.2027 19:30:00", "26-Mar-2027 19:30", "2027-03-26 19:30:00.000+0530"),
    ],
)
def test_one_moment_however_it_is_written(text):
    assert read_moment(text, zone_named("Asia/Kolkata")) == datetime(2027, 3, 26, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "zone", "code"),
    [
        ("2027-03-26 19:30", None, "time_without_zone"),
        ("2027-03-26 19:30 IST", "UTC", "bad_time"),
        ("2027-03-26", "UTC", "bad_time"),
        ("01/02/27 10:00", "UTC", "bad_time"),
        ("01/02/2027 10:00", "UTC", "time_ambiguous"),
        ("2027-03-28 01:30", "Europe/London", "time_ambiguous"),
        ("2027-10-31 01:30", "Europe/London", "time_ambiguous"),
        ("2027-03-26 19:30", "India", "unknown_zone"),
    ],
)
def test_a_moment_is_never_guessed(text, zone, code):
    with refused(code):
        read_moment(text, zone and zone_named(zone))


def read(folder, fixtures=FIXTURES, players=PLAYERS):
    (folder / "fixtures.csv").write_text(fixtures)
    (folder / "players.csv").write_text(players)
    return read_fixtures(folder / "fixtures.csv", folder / "players.csv")


def test_a_fixture_gets_the_players_listed_for_it(tmp_path):
    (fixture,) = read(tmp_path)
    assert (fixture.title, fixture.deadline.astimezone(UTC).hour) == ("Otters v Owls", 14)
    assert [(each.id, each.side, each.credits) for each in fixture.players] == [
        ("007", "Otters", 95)
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"players": PLAYERS.replace("otters", "Oters")}, "row 2: match 7 is between Otters and"),
        ({"players": PLAYERS + "7,007,Opener,Otters,BAT,9\n"}, "row 8: player 007 is listed again"),
        (
            {"fixtures": FIXTURES + "7,Otters,Owls,2027-03-27,10:00,UTC\n"},
            "row 3: match 7 is listed",
        ),
    ],
)
def test_tables_that_contradict_themselves_are_refused(tmp_path, files, cause):
    with pytest.raises(Invalid, match=cause):
        read(tmp_path, **files)


def test_one_clear_date_settles_the_order_of_day_and_month_for_its_column(tmp_path):
    rows = "id,home,away,start\n7,Otters,Owls,02/04/2027 10:00Z\n9,Otters,Owls,{} 10:00Z\n"
    assert read(tmp_path, rows.format("26/03/2027"))[0].deadline.month == 4
    assert read(tmp_path, rows.format("03/26/2027"))[0].deadline.month == 2
    with refused("time_ambiguous"):
        read(tmp_path, rows.format("03/03/2027"))


def test_a_side_is_the_same_in_either_unicode_form(tmp_path):
    files = FIXTURES.replace("Otters", "S\u00e3o"), PLAYERS.replace("otters", "Sa\u0303o")
    assert [each.side for each in read(tmp_path, *files)[0].players] == ["S\u00e3o"]
