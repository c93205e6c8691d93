"""P3: a key has one answer, however often and however late it is sent."""

from collections.abc import Iterator

from faults.checker.findings import Breach
from faults.checker.stored import Stored
from faults.history import History


def same_answers(history: History, _: Stored) -> Iterator[Breach]:
    for call in history:
        told = [(answer.status, answer.body) for answer in call.answers]
        if call.key and (others := [each for each in told if each != told[0]]):
            yield Breach("P3", f"{call} was told {told[0]}, and then {others[0]}.")
