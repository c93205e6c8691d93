"""A round's figures and findings. Those of several rounds add up."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from faults.checker import check
from faults.checker.findings import Breach
from faults.rounds import Played

EXAMPLES = 5


class Report(msgspec.Struct):
    faults: dict[str, int]
    figures: dict[str, int]
    breaches: list[Breach]
    obstacles: list[str]
    recovery_seconds: float

    @property
    def is_clean(self) -> bool:
        return not (self.breaches or self.obstacles)


def report_of(played: Played) -> Report:
    history, stored = played.history, played.stored
    errors = [
        f"{call} was answered with a 500."
        for call in history
        if any(attempt.status == 500 for attempt in call.attempts)
    ]
    figures = {
        "requests": len(history),
        "times sent": sum(len(call.attempts) for call in history),
        "requests left in doubt, then answered": sum(call.was_in_doubt for call in history),
        "keys answered more than once": sum(len(call.answers) > 1 for call in history),
        "matches": len(stored.core["matches"]),
        "entries": len(stored.rows("entries")),
        "entries moved out of an overfilled contest": sum(
            bool(row["moved_from"]) for row in stored.rows("entries")
        ),
        "entries refunded as overfill": len(stored.rows("outcomes", kind="overfilled")),
        "team edits": len(history.accepted("edit")),
        "leaderboards and tables": len(history.accepted("leaderboard", "table", "final table")),
        "gameweeks": len(history.accepted("close gameweek")),
        "squad transfers": len(history.accepted("transfer")),
        "rewards and top-ups": len(stored.rows("ledger", reason="reward")),
        "deposits": len(stored.rows("ledger", reason="deposit")),
        "withdrawals": len(stored.rows("withdrawals")),
        "ledger rows": len(stored.rows("ledger")),
        "failed runs that staff retried": len(history.accepted("retry")),
    }
    breaches, seconds = check(history, stored), round(played.recovery_seconds, 1)
    return Report(dict(played.struck), figures, breaches, played.obstacles + errors, seconds)


def total(reports: Sequence[Report]) -> Report:
    faults: Counter[str] = Counter()
    figures: Counter[str] = Counter()
    for report in reports:
        faults.update(report.faults)
        figures.update(report.figures)
    return Report(
        faults,
        figures,
        [breach for report in reports for breach in report.breaches],
        [obstacle for report in reports for obstacle in report.obstacles],
        max(report.recovery_seconds for report in reports),
    )


def as_text(report: Report) -> str:
    lines = [f"{sum(report.faults.values()):>8,} faults"]
    lines += [f"{count:>8,}   {kind}" for kind, count in sorted(report.faults.items())]
    lines += [f"{count:>8,} {name}" for name, count in report.figures.items()]
    lines += [f"{report.recovery_seconds:>8} seconds from the last fault until all had finished"]
    for promise, count in Counter(breach.promise for breach in report.breaches).items():
        details = [breach.detail for breach in report.breaches if breach.promise == promise]
        lines += [f"{promise} is broken, in {count} places:"]
        lines += [f"  {detail}" for detail in details[:EXAMPLES]]
    lines += report.obstacles[:EXAMPLES]
    return "\n".join(lines + ["Every promise was kept."] * report.is_clean)
