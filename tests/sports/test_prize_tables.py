import pytest

from matchday.engine.errors import Invalid
from matchday.engine.prizes import Tier
from matchday.sports.prize_tables import read_prize_table

FINISHES = '[{"minFinish":1,"maxFinish":1,"cash":1000.1},{"minFinish":2,"maxFinish":2,"cash":0.29}]'


def read(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return read_prize_table(folder / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "from_rank,to_rank,prize\n1,1,1000.10\n2,2,0.29\n"),
        (
            "a.csv",
            "\ufeffPrizes\r\n\r\nFrom Rank;To Rank;Prize\r\n2;2;0,29 €\r\n1;1;1.000,10 €\r\n",
        ),
        ("a.csv", 'From,To,Prize\n1,1,"$1,000.10"\n2,2,$0.29\n,,\n'),
        (
            "a.json",
            '[{"from_rank":1,"to_rank":1,"prize":1000.10},{"from_rank":2,"to_rank":2,"prize":0.29}]',
        ),
        (
            "a.JSON",
            f'\ufeff{{"name":"Cup","prizePool":1000.39,"maxEntries":2,"prizes":{FINISHES}}}',
        ),
        ("a.json", '{"stated_pool":"1000.39","prizes":[[1,1,1000.1],[2,2,0.29]]}'),
        ("a.json", '{"prizes":{"2":0.29,"1":1000.1}}'),
    ],
)
def test_every_form_gives_the_same_exact_table(tmp_path, name, text):
    assert read(tmp_path, name, text) == [Tier(1, 1, 100_010), Tier(2, 2, 29)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", f'{{"prizePool":1000,"prizes":{FINISHES}}}', "1000.39, and the pool is 1000.00"),
        ("a.json", f'{{"maxEntries":1,"prizes":{FINISHES}}}', "2 places of 1 spots"),
        ("a.json", '{"prizes":[{"minFinish":1,"maxFinish":1}]}', "cash"),
        ("a.json", '{"prizes":[[1,1,0.005]]}', "multiple of 0.01"),
        ("a.json", '{"prizes":[[1,1,"NaN"]]}', "out of range"),
        ("a.json", '{"prizes":[]}', "lists no prizes"),
        ("a.json", '{"prizes":', "not a prize table"),
        ("a.csv", "from_rank,to_rank,prize\n", "lists no prizes"),
        ("a.csv", "from_rank,to_rank,prize\n1,1,9\n3,4,5\n", "no prize for rank 2"),
        ("a.csv", "from_rank,to_rank,prize\n1,1,5\n2,4,9\n", "more than the one above"),
        ("a.csv", "from_rank,to_rank,prize\n1,1,a car\n", "row 2: prize is 'a car'"),
    ],
)
def test_a_faulty_table_is_refused_with_its_file_and_the_cause(tmp_path, name, text, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        read(tmp_path, name, text)
    assert name in refusal.value.detail
