"""Compares what the clients were told with what is stored, and recomputes every payout.

It imports nothing from Matchday, so a mistake there cannot hide itself here. What should be true
is worked out from the clients' history, in the plainest way and with no thought for speed.
"""

from faults.checker import entries, evidence, money, payouts, recovery, requests, season
from faults.checker.findings import Breach
from faults.checker.stored import Stored
from faults.history import History

CHECKS = [
    money.balances,
    money.transfers,
    requests.same_answers,
    entries.receipts,
    entries.deadlines,
    entries.teams,
    entries.caps,
    payouts.standings,
    payouts.outcomes,
    season.transfers,
    season.tables,
    season.rewards,
    evidence.fields,
    evidence.bundles,
    recovery.finished,
]


def check(history: History, stored: Stored) -> list[Breach]:
    return [breach for each in CHECKS for breach in each(history, stored)]
