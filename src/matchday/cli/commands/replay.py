"""`replay`: send a provider's file to the ingest endpoint, as the provider would."""

import math
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from matchday.cli.output import note
from matchday.engine.errors import Invalid, MatchdayError, Unauthenticated, Unavailable

if TYPE_CHECKING:
    import httpx

app = typer.Typer()

KEY_VARIABLE = "MATCHDAY_FEED_KEY"  # Not an option, which other users could see in `ps`.
SECONDS_PER_BALL = 40  # A T20's 250 balls take about three hours.
EVENTS_PER_REQUEST = 1_000
TRIES = 4


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="A match in a provider's format.")],
    match: Annotated[int, typer.Option(min=1, help="The match's id in Matchday.")],
    speed: Annotated[
        float,
        typer.Option(
            min=0.01,
            help="Times real time, at 40 s a ball. [default: no pauses]",
            show_default=False,
        ),
    ] = math.inf,
    url: Annotated[str, typer.Option(help="Where Matchday is served.")] = "http://127.0.0.1:8000",
    adapter: Annotated[
        str | None, typer.Option(help="cricsheet, espn or events. [default: by the file's suffix]")
    ] = None,
) -> None:
    """Feed a match from a file, with the provider's key in MATCHDAY_FEED_KEY."""
    import httpx

    from matchday.sports.adapters import read_events

    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise Unauthenticated("bad_feed_key", f"Set {KEY_VARIABLE} to the provider's key.")
    if math.isnan(speed):
        raise Invalid("bad_speed", "--speed must be a number.")
    events = read_events(file, adapter)
    address = f"{url.rstrip('/').removesuffix('/v1')}/v1/feed/matches/{match}/events"
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    size = EVENTS_PER_REQUEST if math.isinf(speed) else 1
    with httpx.Client(headers=headers, timeout=60) as client:
        receipt = _send(client, address, [])  # A wrong key or match shows before any waiting.
        began = time.monotonic()
        for sent in range(0, len(events), size):
            time.sleep(max(0, began + sent * SECONDS_PER_BALL / speed - time.monotonic()))
            receipt = _send(client, address, events[sent : sent + size])
    note(f"Sent {len(events)} events. The points are at version {receipt['version']}.")
    if unknown := receipt["unknown_players"]:
        note(f"These players are not mapped, and block finality: {', '.join(unknown)}.")


def _send(client: "httpx.Client", address: str, events: object) -> Any:
    """Sending events again is harmless, so a passing failure is simply retried."""
    import httpx

    for tries in range(TRIES):
        time.sleep(tries / 2)
        try:
            response = client.post(address, content=msgspec.json.encode({"events": events}))
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise Invalid("url_invalid", "--url must be an http or https address.") from None
        except httpx.TransportError:
            continue
        media_type = response.headers.get("content-type", "")
        if response.is_success and media_type.startswith("application/json"):
            return response.json()
        if response.status_code < 500:
            if media_type.startswith("application/problem+json"):
                raise MatchdayError(response.json()["code"], response.json()["detail"])
            raise Invalid("url_invalid", f"{address} is not Matchday's ingest endpoint.")
    raise Unavailable("server_unavailable", f"{address} is busy or cannot be reached.")
