"""What the demo shows while it runs, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from matchday.cli.output import note, printable
from matchday.live.standings import Leaderboard
from matchday.sports.events import Ball, FeedEvent

LINE_EVERY_SECONDS = 4


class Lines:
    """For a log or a pipe: a line per step, and the leader now and then."""

    def __init__(self) -> None:
        self._step = ""
        self._began = self._last_shown = time.monotonic()

    def progress(self, step: str, done: int = 0, total: int | None = None) -> None:
        if step != self._step:
            self._step, self._last_shown = step, time.monotonic()
            note(f"[{time.monotonic() - self._began:5.1f} s] {step}")

    def standings(self, event: FeedEvent, leaders: Leaderboard) -> None:
        if time.monotonic() - self._last_shown >= LINE_EVERY_SECONDS:
            self._last_shown = time.monotonic()
            top = ", ".join(f"{p.rank}. {p.user_name} {p.points}" for p in leaders.places[:3])
            note(f"          {_moment(event)}: {top}")


class Board:
    """For a terminal: progress bars above a moving leaderboard."""

    def __init__(self, live: Live) -> None:
        self._live = live
        columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
        self._bars = Progress(*columns)
        self._steps: dict[str, TaskID] = {}
        self._ranks: dict[int, int] = {}
        self._moves: dict[int, Text] = {}
        live.update(self._bars)

    def progress(self, step: str, done: int = 0, total: int | None = None) -> None:
        if step not in self._steps:
            self.finish()
            self._steps[step] = self._bars.add_task(step, total=total)
        self._bars.update(self._steps[step], completed=done)

    def finish(self) -> None:
        for task in self._steps.values():
            self._bars.update(task, total=1, completed=1)

    def standings(self, event: FeedEvent, leaders: Leaderboard) -> None:
        title = f"Mega contest, {leaders.entries:,} entries. {_moment(event)}"
        table = Table(title=Text(title), title_justify="left", box=None, min_width=64)
        for column in ("Rank", "", "User", "Team", "Points"):
            table.add_column(column, justify="left" if column == "User" else "right")
        for place in leaders.places:
            before = self._ranks.get(place.entry_id, leaders.entries)
            if place.rank != before:
                rose = place.rank < before
                self._moves[place.entry_id] = Text("▲", "green") if rose else Text("▼", "red")
            name, move = Text(printable(place.user_name)), self._moves.get(place.entry_id, "")
            table.add_row(str(place.rank), move, name, str(place.team), f"{place.points:.1f}")
        self._ranks = {place.entry_id: place.rank for place in leaders.places}
        self._live.update(Group(self._bars, "", table))


@contextmanager
def audience(*, headless: bool) -> Iterator[Lines | Board]:
    console = Console(stderr=True)
    if headless or not console.is_terminal:
        yield Lines()
        return
    with Live(console=console, refresh_per_second=8, transient=True) as live:
        yield Board(live)


def _moment(event: FeedEvent) -> str:
    ball = event.event
    return f"Innings {ball.innings}, over {ball.over + 1}" if isinstance(ball, Ball) else "Live"
