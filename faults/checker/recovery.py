"""P10: once the faults stop, every request is answered and all work ends."""

from collections.abc import Iterator

from faults.checker.findings import Breach
from faults.checker.stored import Stored
from faults.history import History


def finished(history: History, stored: Stored) -> Iterator[Breach]:
    for call in history:
        if not call.answers:
            yield Breach("P10", f"{call} was never answered.")
    for run in stored.core["runs"] + stored.season["runs"]:
        if run["state"] not in ("done", "superseded"):
            where = f"{run['state']} in {run['stage']}: {run['error']}"
            yield Breach("P10", f"The {run['kind']} run {run['id']} is {where}")
    for match in stored.core["matches"]:
        if match["approved_plan"] is None:
            yield Breach("P10", f"Match {match['id']} is {match['state']}, and was never settled.")
