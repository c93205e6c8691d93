"""The providers' formats that Matchday reads. Adding one is a function and a line here."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from matchday.engine.errors import Invalid
from matchday.sports import cricsheet, espn
from matchday.sports.events import FeedEvent
from matchday.sports.files import explain, read_text


def _read_own_events(path: Path) -> list[FeedEvent]:
    text = read_text(path, cricsheet.MAX_MEGABYTES)
    try:
        return msgspec.json.Decoder(FeedEvent).decode_lines(text)
    except (msgspec.DecodeError, RecursionError) as error:
        cause = explain(error)
        raise Invalid("match_file_invalid", f"{path} is not an event a line: {cause}.") from None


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
