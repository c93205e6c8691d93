"""P6 and P7: every leaderboard that was read, and every entry's outcome, worked out again."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from fractions import Fraction

from faults.checker import rules
from faults.checker.findings import Breach, differences
from faults.checker.matches import Match, matches
from faults.checker.money import BUCKETS
from faults.checker.rules import Result
from faults.checker.stored import Stored
from faults.history import History


def standings(history: History, stored: Stored) -> Iterator[Breach]:
    for match in matches(history, stored):
        for call in match.history.accepted("leaderboard"):
            contest = call.about["template"], call.about["contest"]
            scores = match.scores(contest, call.body["version"])
            due = {entry: (scores[entry], rank) for entry, rank in rules.ranks(scores).items()}
            shown = {
                place["entry_id"]: (Fraction(place["points"]) * rules.SCORE_SCALE, place["rank"])
                for place in call.body["places"]
            }
            yield from differences("P6", f"In {call}, entry", due, shown)


def outcomes(history: History, stored: Stored) -> Iterator[Breach]:
    for match in matches(history, stored):
        due = results(match)
        ended = defaultdict(list)
        for row in stored.rows("outcomes", match_id=match.id):
            ended[row["entry_id"]].append(
                Result(row["score"] or 0, row["rank"] or 0, row["amount"])
            )
        yield from differences("P7", "The outcome of entry", {e: [due[e]] for e in due}, ended)

        left = {call.about["entry"] for call in match.history.accepted("leave")}
        kinds = {row["entry_id"]: row["kind"] for row in stored.rows("outcomes", match_id=match.id)}
        for row in match.entries:
            if (row["id"] in left) != (kinds.get(row["id"]) == "left"):
                yield Breach("P2", f"Entry {row['id']} ended as {kinds.get(row['id'])}.")

        moved: Counter[tuple[object, ...]] = Counter()
        for row in stored.rows("ledger", match_id=match.id):
            if row["reason"] not in ("fee", "clearing"):
                key = (
                    row["reason"],
                    row["user_id"],
                    row["reference"],
                    row["currency"],
                    row["target"],
                )
                moved[key] += row["amount"]
        yield from differences("P7", "The transfer", _transfers(match, due, stored), moved)


def results(match: Match) -> dict[int, Result]:
    due = {
        row["id"]: Result(0, 0, match.terms_of(row["template_id"])["fee"]) for row in match.entries
    }
    for contest in match.contests:
        scores = match.scores(contest, match.final_version)
        is_called_off = match.is_abandoned or contest in match.cancelled
        due |= rules.settle(match.terms_of(contest[0]), scores, is_called_off=is_called_off)
    return due


def _transfers(match: Match, due: dict[int, Result], stored: Stored) -> Counter[tuple[object, ...]]:
    """A prize goes to winnings, a refund to where the fee came from, and the rest to the house."""
    transfers: Counter[tuple[object, ...]] = Counter()
    for fee in stored.rows("ledger", match_id=match.id, reason="fee"):
        if fee["source"] in BUCKETS and fee["reference"] in due and not due[fee["reference"]].rank:
            key = fee["user_id"], fee["reference"], fee["currency"], fee["source"]
            transfers["refund", *key] += fee["amount"]
    for (template, _), rows in match.contests.items():
        terms, ranked = match.terms_of(template), [row for row in rows if due[row["id"]].rank]
        for row in ranked:
            key = row["user_id"], row["id"], terms["currency"], "winnings"
            transfers["prize", *key] += due[row["id"]].amount
        profit = sum(terms["fee"] - due[row["id"]].amount for row in ranked)
        loss = "shortfall" if terms["fee"] else "sponsorship"
        reason, target = ("rake", "house") if profit > 0 else (loss, "escrow")
        transfers[reason, 0, match.id, terms["currency"], target] += abs(profit)
    return +transfers
