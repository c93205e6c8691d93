"""The providers' formats that Matchday reads. Adding one is a function and a line here."""

from collections.abc import Callable
from pathlib import Path

from matchday.engine.errors import Invalid
from matchday.sports import cricsheet, espn
from matchday.sports.events import FeedEvent
from matchday.sports.files import read_json_lines


def _read_own_events(path: Path) -> list[FeedEvent]:
    keys = "position and event"
    lines = read_json_lines(path, cricsheet.MAX_MEGABYTES, FeedEvent, "match_file_invalid", keys)
    return list(lines.values())


ADAPTERS: dict[str, Callable[[Path], list[FeedEvent]]] = {
    "cricsheet": lambda path: cricsheet.read_match(path).events,
    "espn": espn.read_events,
    "events": _read_own_events,
}
BY_SUFFIX = {".json": "cricsheet", ".csv": "espn", ".xlsx": "espn", ".jsonl": "events"}


def read_events(path: Path, adapter: str | None = None) -> list[FeedEvent]:
    name = adapter or BY_SUFFIX.get(path.suffix.lower())
    if name not in ADAPTERS:
        raise Invalid("unknown_adapter", f"Name the format of {path}: {', '.join(ADAPTERS)}.")
    return ADAPTERS[name](path)
