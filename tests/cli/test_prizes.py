import json
import os

import pytest

from tests.command import matchday


def prizes(pool, top, minimum, *options, **more):
    amounts = ["--pool", pool, "--top", top, "--min", minimum]
    return matchday("prizes", *amounts, "--winners", 10, "--tiers", 3, *options, **more)


def test_amounts_are_read_as_typed_and_the_compiler_is_not_loaded():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    run = prizes("1,450", "$1000", "50.00", "--format", "json", env=environment)
    assert json.loads(run.stdout) == [
        {"from_rank": 1, "to_rank": 1, "prize": 1000},
        {"from_rank": 2, "to_rank": 10, "prize": 50},
    ]
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert imported & {"numpy", "numba", "pyarrow"} == {"numpy"}


@pytest.mark.parametrize(
    ("pool", "top", "first", "sentence"),
    [
        ("145.25", 100, "100.25", "first prize alone takes the odd amount: 100.25"),
        (145, 99, "100.00", "First prize is 100.00"),
    ],
)
def test_a_first_prize_that_differs_is_explained_on_standard_error(pool, top, first, sentence):
    run = prizes(pool, top, 5, "--format", "csv")
    assert run.stdout == f"from_rank,to_rank,prize\n1,1,{first}\n2,10,5.00\n"
    assert sentence in run.stderr


@pytest.mark.parametrize(
    ("pool", "cause"),
    [(100, "too small"), ("lots", "not a number"), ("145.005", "multiple of 0.01")],
)
def test_an_impossible_request_says_why(pool, cause):
    run = prizes(pool, 100, 5)
    assert (run.returncode, run.stdout) == (1, "")
    assert cause in run.stderr
