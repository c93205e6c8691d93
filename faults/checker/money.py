"""P1 and P2: the ledger explains every wallet, and the clients' history explains the ledger."""

from collections import Counter
from collections.abc import Iterator

from faults.checker.findings import Breach, differences
from faults.checker.stored import Stored
from faults.history import History

BUCKETS = ("bonus", "deposit", "winnings")
# Other checks account for these, entry by entry and reward by reward.
PLAY_REASONS = ("fee", "refund", "prize", "reward", "rake", "shortfall", "sponsorship", "clearing")


def balances(_: History, stored: Stored) -> Iterator[Breach]:
    summed: Counter[tuple[int, str, str]] = Counter()
    passing: Counter[tuple[int, str, str]] = Counter()
    for row in stored.rows("ledger"):
        for account, change in ((row["source"], -row["amount"]), (row["target"], row["amount"])):
            if account in BUCKETS:
                summed[row["user_id"], row["currency"], account] += change
            elif account in ("escrow", "clearing"):
                passing[row["match_id"], row["currency"], account] += change
            elif account == "held":
                passing[row["reference"], row["currency"], account] += change
    held = {
        (row["user_id"], row["currency"], bucket): row[bucket]
        for row in stored.rows("wallets")
        for bucket in BUCKETS
        if row[bucket]
    }
    yield from differences("P1", "The wallet", {k: v for k, v in summed.items() if v}, held)
    for wallet, amount in held.items():
        if amount < 0:
            yield Breach("P1", f"The wallet {wallet} is at {amount}.")
    for account, amount in passing.items():
        if amount:
            yield Breach("P1", f"The account {account} is left with {amount}.")


def transfers(history: History, stored: Stored) -> Iterator[Breach]:
    """Money came in and went out exactly as the clients were told."""
    due: Counter[tuple[int, str, str]] = Counter()
    for call in history.accepted("grant"):
        due[call.about["user"], "coins", "grant"] += call.request["amount"]
    for paid in {c.request["reference"]: c.request for c in history.accepted("deposit")}.values():
        due[paid["user_id"], paid["currency"], "deposit"] += paid["amount"]
    states = {}
    for call in history.accepted("withdraw"):
        number, asked = call.body["id"], call.request
        due[call.user_id, asked["currency"], "hold"] += asked["amount"]
        ends = history.accepted("pay out", "return", withdrawal=number)
        if len(ends) > 1:
            yield Breach("P1", f"Withdrawal {number} ended {len(ends)} times.")
        for end in ends:
            is_paid = end.action == "pay out"
            states[number] = "paid" if is_paid else "returned"
            due[call.user_id, asked["currency"], "withdrawal" if is_paid else "return"] += asked[
                "amount"
            ]
    found: Counter[tuple[int, str, str]] = Counter()
    for row in stored.rows("ledger"):
        if row["reason"] not in PLAY_REASONS:
            found[row["user_id"], row["currency"], row["reason"]] += row["amount"]
    yield from differences("P2", "The sum of the transfers", due, found)
    kept = {row["id"]: row["state"] for row in stored.rows("withdrawals")}
    yield from differences("P2", "Withdrawal", states, kept)
