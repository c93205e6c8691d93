"""The demo of a season, and what it prints."""

from pathlib import Path

from matchday.app.matchday import Matchday
from matchday.audit.auditing import run_audit
from matchday.audit.findings import Finding
from matchday.cli.demo_ending import finish
from matchday.cli.output import Format, note, print_rows
from matchday.cli.sandbox import run_demo
from matchday.cli.stage import Lines
from matchday.engine.units import major_units
from matchday.season.standings import Table
from matchday.simulation.season_day import Outcome, play_season

PAUSE_SECONDS = 2  # For reading each table.


def demo_season(
    managers: int, seed: int, style: Format, data_dir: Path | None, *, headless: bool
) -> None:
    async def work(matchday: Matchday) -> tuple[Outcome, list[Finding]]:
        progress, pause = Lines().progress, 0 if headless else PAUSE_SECONDS
        outcome = await play_season(matchday, managers, seed, progress, _show_leaders, pause)
        progress("Auditing")
        return outcome, await run_audit(matchday.resources)

    outcome, findings = run_demo(data_dir, work)
    summary = {
        "managers": outcome.managers,
        "gameweeks": outcome.gameweeks,
        "rewards": outcome.rewards,
        "audit_ok": not any(each.breaches for each in findings),
    }
    finish(summary, findings, style, lambda audit: _tell(outcome, audit))


def _show_leaders(table: Table) -> None:
    top = ", ".join(f"{place.rank}. {place.name} ({place.points})" for place in table.places[:3])
    note(f"          {top}")


def _tell(outcome: Outcome, audit: str) -> None:
    print(f"\nThe top of {outcome.managers:,} managers, after {outcome.gameweeks} gameweeks:\n")
    rows = [(p.rank, p.name, p.points, p.transfers) for p in outcome.table.places]
    print_rows(["rank", "squad", "points", "transfers"], rows, Format.table)
    print(f"\n{major_units(outcome.rewards):,} coins were paid in rewards. {audit}")
