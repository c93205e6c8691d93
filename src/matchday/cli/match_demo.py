"""The demo of a match, and what it prints."""

import shlex
import sys
from contextlib import nullcontext
from pathlib import Path

from matchday.app.matchday import Matchday
from matchday.audit.auditing import run_audit
from matchday.audit.findings import Finding
from matchday.cli.demo_ending import finish
from matchday.cli.doorway import Doorway
from matchday.cli.hosting import hosting
from matchday.cli.output import Format, note, print_rows, printable
from matchday.cli.sandbox import run_demo
from matchday.cli.stage import audience
from matchday.engine.errors import Invalid
from matchday.engine.units import major_units
from matchday.simulation.cricket import real_match, simulated_match
from matchday.simulation.match_day import Outcome, play

PLAY_SECONDS = 25
PORT = 8000


def demo_match(
    match: Path | None,
    players: Path | None,
    rules: str | None,
    entries: int,
    seed: int,
    style: Format,
    data_dir: Path | None,
    *,
    headless: bool,
) -> None:
    if match is None and (players or rules):
        raise Invalid("no_match", "--players and --rules go with a match file.")
    fixture = real_match(match, players, rules) if match else simulated_match(seed)
    note(f"{fixture.title}, under {fixture.rule_set.name}, with {entries:,} entries.")
    if fixture.guessed:
        note(
            f"The roles and credits of {fixture.guessed} players are guessed. --players sets them."
        )

    async def run(matchday: Matchday, doorway: Doorway | None) -> tuple[Outcome, list[Finding]]:
        with audience(headless=headless) as shown:
            seconds = 0 if headless else PLAY_SECONDS
            outcome = await play(matchday, fixture, entries, seed, seconds, shown, doorway)
            shown.progress("Auditing")
            return outcome, await run_audit(matchday.resources)

    async def work(matchday: Matchday) -> tuple[Outcome, list[Finding]]:
        if headless or not sys.stderr.isatty():
            return await run(matchday, None)
        doorway = Doorway(matchday)
        async with hosting(lambda: nullcontext(matchday), PORT, doorway.pages) as doorway.address:
            played = await run(matchday, doorway)
            if doorway.users and not doorway.was_in_time:
                note("You missed that deadline, so here is another match.")
                played = await run(matchday, doorway)
            await doorway.linger()
            return played

    outcome, findings = run_demo(data_dir, work)
    seal, totals = outcome.seal, outcome.totals
    summary: dict[str, int | str] = {
        "entries": seal.entries,
        "contests": seal.contests,
        "fees": totals.fees,
        "prizes": totals.prizes,
        "refunds": totals.refunds,
        "audit_ok": not any(each.breaches for each in findings),
        "bundle": outcome.bundle,
        "field_hash": seal.hash,
    }
    finish(summary, findings, style, lambda audit: _tell(outcome, audit))


def _tell(outcome: Outcome, audit: str) -> None:
    seal, totals = outcome.seal, outcome.totals
    if outcome.winners:
        print("\nThe top of the mega contest:\n")
        rows = [(*winner[:-1], major_units(winner.prize)) for winner in outcome.winners]
        print_rows(["rank", "user", "team", "points", "prize"], rows, Format.table)
    else:
        print("\nThe mega contest was refunded.")
    print(f"\n{seal.entries:,} entries in {seal.contests:,} contests. In coins:\n")
    for name in totals.__struct_fields__:
        print(f"  {name:<12}{major_units(getattr(totals, name)):>16,}")
    print(f"\n{audit} To recompute every payout yourself:\n")
    print(printable(f"  matchday verify {shlex.quote(outcome.bundle)} --field-hash {seal.hash}"))
