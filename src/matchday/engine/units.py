"""The scaled integers that stand for money, points and credits. No float touches any of them."""

from decimal import Context, Decimal

from matchday.engine.errors import Invalid

MONEY_SCALE = 100  # Minor units in one major unit.
POINT_SCALE = 100  # A player's points are counted in hundredths.
MULTIPLIER_SCALE = 100  # A vice-captain's 1.5x is 150.
SCORE_SCALE = POINT_SCALE * MULTIPLIER_SCALE  # A lineup's score is points times multipliers.
CREDIT_SCALE = 10  # Credits and prices are counted in tenths.

# The largest integer that every JSON reader holds exactly. It leaves sums room in an int64.
MAX_AMOUNT = 2**53 - 1

_EXACT = Context(prec=50)  # A program that uses the library may have set its own to round.


def to_scaled(value: Decimal | int, scale: int, what: str) -> int:
    """Turn 49.5 into 4950, refusing a value that the scale cannot hold exactly."""
    value = Decimal(value)
    if not value.is_finite() or value.copy_abs() > MAX_AMOUNT // scale:
        raise Invalid("number_out_of_range", f"{what} is out of range: {value}.")
    step = from_scaled(1, scale)
    if _EXACT.quantize(value, step) != value:
        raise Invalid("number_too_precise", f"{what} must be a multiple of {step}, not {value}.")
    return int(_EXACT.multiply(value, scale))


def from_scaled(scaled: int, scale: int) -> Decimal:
    """Turn 4950 into 49.5, exactly and with no trailing zeros."""
    return _EXACT.divide(scaled, scale)


def major_units(amount: int) -> Decimal:
    """Turn 4950 into 49.50, as people write money."""
    return _EXACT.quantize(from_scaled(amount, MONEY_SCALE), from_scaled(1, MONEY_SCALE))
