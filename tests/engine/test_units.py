from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from matchday.engine.errors import Invalid
from matchday.engine.units import (
    CREDIT_SCALE,
    MAX_AMOUNT,
    MONEY_SCALE,
    SCORE_SCALE,
    from_scaled,
    major_units,
    to_scaled,
)


@pytest.mark.parametrize(
    ("text", "scaled"),
    [("49.5", 4950), ("0.29", 29), ("-0.01", -1), ("1E+3", 100_000), ("7.000000", 700), ("-0", 0)],
)
def test_a_number_is_scaled_exactly(text, scaled):
    assert to_scaled(Decimal(text), MONEY_SCALE, "The fee") == scaled


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("0.001", "number_too_precise"),
        ("1." + "0" * 40 + "1", "number_too_precise"),
        ("1E-999", "number_too_precise"),
        ("1E+999", "number_out_of_range"),
        ("-90071992547410", "number_out_of_range"),
        ("NaN", "number_out_of_range"),
        ("sNaN", "number_out_of_range"),
        ("Infinity", "number_out_of_range"),
    ],
)
def test_a_number_that_does_not_fit_is_refused_and_named(text, code):
    with pytest.raises(Invalid, match="The fee") as refusal:
        to_scaled(Decimal(text), MONEY_SCALE, "The fee")
    assert refusal.value.code == code


@given(
    st.integers(-MAX_AMOUNT + SCORE_SCALE, MAX_AMOUNT - SCORE_SCALE),
    st.sampled_from([1, CREDIT_SCALE, MONEY_SCALE, SCORE_SCALE]),
)
def test_scaling_there_and_back_loses_nothing(scaled, scale):
    assert to_scaled(from_scaled(scaled, scale), scale, "It") == scaled


def test_numbers_print_as_people_write_them():
    assert [str(from_scaled(n, 100)) for n in (4950, 100_000, 0, -5)] == [
        "49.5",
        "1000",
        "0",
        "-0.05",
    ]
    assert [str(major_units(n)) for n in (4950, 100_000, 0)] == ["49.50", "1000.00", "0.00"]
    assert str(major_units(MAX_AMOUNT)) == "90071992547409.91"
