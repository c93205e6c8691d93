"""How far a provider trails the others, and when live points leave the primary and return to it."""

from datetime import datetime

from matchday.feed.reading import Reading
from matchday.feed.reports import Claim, Report
from matchday.sports.events import Ball, Event, PlayerStats, Result, completed, is_play


def behind_since(reading: Reading, report: Report) -> datetime | None:
    """When another provider first told of play that this one has still not reached.

    Silence alone is no stall: every provider is silent at the innings break.
    """
    if report.is_over:
        return None
    furthest = max((_place(claim.event) for claim in report.claims.values()), default=())

    def is_news(position: str, claim: Claim) -> bool:
        if isinstance(claim.event, PlayerStats):
            own, heard_at = report.event_at(position), report.last_heard_at
            is_newer = heard_at is None or claim.logged.received_at > heard_at
            return is_newer and completed(claim.event, own) != completed(own, claim.event)
        if position in report.claims:
            return False
        is_further = is_play(claim.event) and _place(claim.event) > furthest
        return is_further or isinstance(claim.event, Result)

    return min(
        (
            claim.logged.received_at
            for other in reading.reports
            if other is not report
            for position, claim in other.claims.items()
            if is_news(position, claim)
        ),
        default=None,
    )


def has_recovered(reading: Reading, fell_over_at: datetime) -> bool:
    """The primary is back, and has filled its gap, so returning to it takes no play away."""
    primary = reading.reports[0]
    return (
        primary.last_heard_at is not None
        and primary.last_heard_at > fell_over_at
        and behind_since(reading, primary) is None
        and all(position in reading.rulings.claims for position in reading.missing_from(primary))
    )


def _place(event: Event | None) -> tuple[int, ...]:
    return (event.innings, event.over, event.delivery) if isinstance(event, Ball) else ()
