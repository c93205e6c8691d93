"""What the clients asked and were told. Times are the machine's, which nothing skews."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

NO_ANSWER = 0


class Attempt(NamedTuple):
    sent_at: float
    ended_at: float
    status: int
    body: Any

    @property
    def is_definite(self) -> bool:
        """Anything else leaves the client not knowing whether the request had its effect."""
        return self.status not in (NO_ANSWER, 429) and self.status < 500


@dataclass
class Call:
    """One request, and every time that it was sent."""

    action: str
    user_id: int
    method: str
    path: str
    request: Any
    key: str | None
    about: dict[str, int]  # The ids in its path.
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def answers(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.is_definite]

    @property
    def succeeded(self) -> bool:
        return any(answer.status < 300 for answer in self.answers[:1])

    @property
    def body(self) -> Any:
        return self.answers[0].body

    @property
    def was_in_doubt(self) -> bool:
        return len(self.answers) < len(self.attempts)

    @property
    def first_sent_at(self) -> float:
        return min(attempt.sent_at for attempt in self.attempts)

    def __str__(self) -> str:
        return f"{self.method} {self.path} by user {self.user_id}" + f" ({self.key})" * bool(
            self.key
        )


class History(list[Call]):
    """In the order in which the calls began."""

    def of(self, *actions: str, **about: int) -> Iterator[Call]:
        return (c for c in self if c.action in actions and about.items() <= c.about.items())

    def accepted(self, *actions: str, **about: int) -> list[Call]:
        return [call for call in self.of(*actions, **about) if call.succeeded]
