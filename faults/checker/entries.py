"""P2, P4 and P5: entries and teams are what their users were told, in time and within limits."""

from collections import Counter
from collections.abc import Iterator

from faults.checker.findings import Breach, differences
from faults.checker.matches import matches
from faults.checker.money import BUCKETS
from faults.checker.stored import Stored
from faults.history import History


def receipts(history: History, stored: Stored) -> Iterator[Breach]:
    """Every entry has a receipt and a fee, and every receipt and fee has an entry."""
    for match in matches(history, stored):
        told, fees = {}, {}
        for call in match.history.accepted("join"):
            for wish, entry in zip(call.request["entries"], call.body["entries"], strict=True):
                terms = match.terms_of(wish["template_id"])
                told[entry["id"]] = [
                    call.user_id,
                    wish["template_id"],
                    entry["contest"],
                    wish["team"],
                ]
                if terms["fee"]:
                    fees[call.user_id, entry["id"], terms["currency"]] = terms["fee"]
        for call in match.history.accepted("switch"):
            told[call.about["entry"]][-1] = call.request["team"]
        kept = {
            row["id"]: [
                row["user_id"],
                row["template_id"],
                row["moved_from"] or row["contest"],
                row["team"],
            ]
            for row in match.entries
        }
        yield from differences("P2", "Entry", told, kept)
        taken: Counter[tuple[int, int, str]] = Counter()
        for row in stored.rows("ledger", match_id=match.id, reason="fee"):
            if row["source"] in BUCKETS and row["target"] == "escrow":
                taken[row["user_id"], row["reference"], row["currency"]] += row["amount"]
        yield from differences("P2", "The fee", fees, taken)


def deadlines(history: History, stored: Stored) -> Iterator[Breach]:
    for match in matches(history, stored):
        for call in match.history.accepted("join", "edit", "switch", "leave"):
            cut_off = min(match.deadline, match.closed_for(call.user_id))
            if (late := call.first_sent_at - cut_off) > 0:
                yield Breach("P4", f"{call} was sent {late:.3f} s late, and was accepted.")
        for row in match.entries:
            if row["joined_at"].timestamp() > match.closed_for(row["user_id"]):
                yield Breach("P4", f"Entry {row['id']} was made after its shard had closed.")
        for call in match.history.accepted("peek"):
            if call.answers[0].ended_at < max(match.closed_at):
                yield Breach("P4", f"{call} showed rivals' teams before every shard had closed.")


def teams(history: History, stored: Stored) -> Iterator[Breach]:
    """A team is its last accepted edit."""
    for match in matches(history, stored):
        saved = {
            (call.user_id, call.about["team"]): call.request["players"]
            for call in match.history.accepted("edit")
        }
        yield from differences("P2", f"In match {match.id}, the team", saved, match.teams)


def caps(history: History, stored: Stored) -> Iterator[Breach]:
    for match in matches(history, stored):
        for (template, number), rows in match.contests.items():
            offer, name = match.offers[template], f"Contest {number} of template {template}"
            if len(rows) > offer["terms"]["spots"]:
                yield Breach("P5", f"{name} has {len(rows)} in {offer['terms']['spots']} spots.")
            if max(Counter(row["user_id"] for row in rows).values()) > offer["max_per_user"]:
                yield Breach("P5", f"{name} has a user over the cap of {offer['max_per_user']}.")
            if len({(row["user_id"], row["team"]) for row in rows}) < len(rows):
                yield Breach("P5", f"{name} has one team twice.")
            if number > offer["max_contests"]:
                yield Breach("P5", f"{name} is beyond the template's {offer['max_contests']}.")
