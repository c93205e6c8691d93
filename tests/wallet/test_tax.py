from datetime import UTC, datetime
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from matchday.infra.settings.money import CashRules
from matchday.wallet.tax import History, assess, year_start

RULES = CashRules(
    regions={"IN"}, tax_percent=Decimal("31.2"), tax_threshold=1_000, tax_year_starts_month=4
)


@settings(derandomize=True, database=None)
@given(st.integers(0, 5_000), st.lists(st.integers(1, 3_000), min_size=1, max_size=12))
def test_many_withdrawals_pay_what_one_would(paid_in, amounts):
    past, withheld = History(paid_in), 0
    for amount in amounts:
        net, taxable, tax = assess(RULES, past, amount)
        assert 0 <= tax <= amount
        past = History(*map(sum, zip(past, (0, amount, net, net, taxable), strict=True)))
        withheld += tax
    assert withheld == max(sum(amounts) - paid_in - 1_000, 0) * 312 // 1_000


def test_a_new_tax_year_brings_a_new_threshold_and_no_old_winnings():
    last_year = History(paid_in=500, withdrawn=9_000, net_winnings=8_500)
    assert assess(RULES, last_year, 2_000) == (2_000, 1_000, 312)
    assert year_start(RULES, datetime(2027, 3, 31, tzinfo=UTC)) == datetime(2026, 4, 1, tzinfo=UTC)
    assert year_start(RULES, datetime(2027, 4, 1, tzinfo=UTC)) == datetime(2027, 4, 1, tzinfo=UTC)
