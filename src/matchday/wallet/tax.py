"""The tax to withhold from a withdrawal.

A user's net winnings are what they have withdrawn beyond all that they have paid in. Each
withdrawal records the part of them that it counted and taxed, so no part is taxed twice.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from matchday.infra.settings.money import CashRules


class History(NamedTuple):
    """A user's sums in one currency. A withdrawal that was returned is in none of them."""

    paid_in: int = 0
    withdrawn: int = 0
    net_winnings: int = 0
    net_winnings_this_year: int = 0
    taxable_this_year: int = 0


class Assessment(NamedTuple):
    net_winnings: int
    taxable: int
    tax: int


def assess(rules: CashRules, past: History, amount: int) -> Assessment:
    def within_amount(part: int) -> int:
        return min(max(part, 0), amount)

    def tax_on(taxable: int) -> int:
        return taxable * int(rules.tax_percent * 100) // 10_000

    net = within_amount(past.withdrawn + amount - past.paid_in - past.net_winnings)
    taxed = past.taxable_this_year
    taxable = within_amount(past.net_winnings_this_year + net - rules.tax_threshold - taxed)
    # Rounding the year's total means that many small withdrawals pay what one large one does.
    return Assessment(net, taxable, tax_on(taxed + taxable) - tax_on(taxed))


def year_start(rules: CashRules, now: datetime) -> datetime:
    month = rules.tax_year_starts_month
    return datetime(now.year - (now.month < month), month, 1, tzinfo=UTC)
