"""Which requests an overloaded process refuses: reads first, then writes, and staff's never.

A process short of CPU has a queue that no counter shows: the sockets that it has not read yet. That
queue makes the event loop late, so lateness is the signal. Waiting on a database is not lateness,
so one slow shard sheds nobody.
"""

from collections import deque
from dataclasses import dataclass

TICK_SECONDS = 0.05
READ_DELAY_SECONDS = 0.1
WRITE_DELAY_SECONDS = 0.5
LATE_TICKS = 3  # In a row. A single stall is a collection or a compilation, not overload.
CROWD = 20  # With fewer requests in a tick, refusing them would not help.
RISE, FALL = 0.2, 0.02  # Of the pressure, in a tick.
MAX_PRESSURE = 1.9  # Some writes always pass.


@dataclass(slots=True, eq=False)
class Kind:
    name: str
    max_in_flight: int
    shed_above: float  # From this pressure to one more, its share falls from all to none.
    in_flight: int = 0
    share: float = 1
    credit: float = 0

    def has_turn(self) -> bool:
        """True for an evenly spread `share` of the calls."""
        turns, self.credit = divmod(self.credit + self.share, 1)
        return turns > 0


class Shedder:
    def __init__(self) -> None:
        self.read = Kind("read", 2_000, 0)
        self.write = Kind("write", 1_000, 1)
        self.upload = Kind("upload", 32, 1)  # Each may hold a body of the largest size.
        self.rush = Kind("rush", 15_000, 1)  # Joins and team edits. One stuck lane cannot fill it.
        self.staff = Kind("staff", 200, MAX_PRESSURE)  # Feeds too: scoring slows last.
        self.staff_upload = Kind("staff_upload", 16, MAX_PRESSURE)
        self.kinds = (self.read, self.write, self.upload, self.rush, self.staff, self.staff_upload)
        self.pressure = 0.0
        self._delays = deque([0.0] * LATE_TICKS, LATE_TICKS)

    def tick(self, late_seconds: float, requests: int) -> None:
        self._delays.append(late_seconds if requests >= CROWD else 0)
        delay = min(self._delays)
        if delay > WRITE_DELAY_SECONDS:
            self.pressure = min(self.pressure + RISE, MAX_PRESSURE)
        elif delay > READ_DELAY_SECONDS and self.pressure <= 1:
            self.pressure = min(self.pressure + RISE, 1)
        else:
            self.pressure = max(self.pressure - (RISE if self.pressure > 1 else FALL), 0)
        for kind in self.kinds:
            kind.share = min(1, max(0, 1 + kind.shed_above - self.pressure))
