"""`demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from matchday.cli.output import Format, FormatOption, note, print_json, print_rows, printable
from matchday.cli.running import DataDirOption
from matchday.engine.errors import Invalid
from matchday.engine.units import major_units

if TYPE_CHECKING:
    from matchday.app.matchday import Matchday
    from matchday.audit.findings import Finding
    from matchday.simulation.match_day import Outcome

app = typer.Typer()

PLAY_SECONDS = 30


@app.command()
def demo(
    match: Annotated[
        Path | None, typer.Argument(help="A Cricsheet match. Without one, a match is simulated.")
    ] = None,
    players: Annotated[
        Path | None, typer.Option(help="Roles, credits and selection rates.")
    ] = None,
    rules: Annotated[str | None, typer.Option(help="A rule set, for a Cricsheet match.")] = None,
    entries: Annotated[int, typer.Option(min=1, max=10_000_000)] = 100_000,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    headless: Annotated[
        bool, typer.Option("--headless", help="Go at full speed, unwatched.")
    ] = False,
    style: FormatOption = Format.table,
    data_dir: DataDirOption = None,
) -> None:
    """Play a match through the real system, from joins to payouts."""
    from matchday.audit.auditing import run_audit
    from matchday.cli.sandbox import run_demo
    from matchday.cli.stage import audience
    from matchday.simulation.cricket import real_match, simulated_match
    from matchday.simulation.match_day import play

    if match is None and (players or rules):
        raise Invalid("no_match", "--players and --rules go with a match file.")
    fixture = real_match(match, players, rules) if match else simulated_match(seed)
    note(f"{fixture.title}, under {fixture.rule_set.name}, with {entries:,} entries.")
    if fixture.guessed:
        note(
            f"The roles and credits of {fixture.guessed} players are guessed. --players sets them."
        )

    async def work(matchday: "Matchday") -> tuple["Outcome", list["Finding"]]:
        with audience(headless=headless) as shown:
            seconds = 0 if headless else PLAY_SECONDS
            outcome = await play(matchday, fixture, entries, seed, seconds, shown)
            shown.progress("Auditing")
            return outcome, await run_audit(matchday.resources)

    outcome, findings = run_demo(data_dir, work)
    breaches = [each for each in findings if each.breaches]
    seal, totals = outcome.seal, outcome.totals
    summary: dict[str, int | str] = {
        "entries": seal.entries,
        "contests": seal.contests,
        "fees": totals.fees,
        "prizes": totals.prizes,
        "refunds": totals.refunds,
        "audit_ok": not breaches,
        "bundle": outcome.bundle,
        "field_hash": seal.hash,
    }
    if style is Format.json:
        print_json(summary)
    elif style is Format.csv:
        print_rows(list(summary), [list(summary.values())], style)
    else:
        _tell(outcome, len(findings) - len(breaches), len(findings))
    for each in breaches:
        note(f"Breach of {each.promise}: {each.check}. See {each.example}.")
    raise typer.Exit(1 if breaches else 0)


def _tell(outcome: "Outcome", passed: int, checks: int) -> None:
    import shlex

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
    print(f"\nAudit: {passed} of {checks} checks passed. To recompute every payout yourself:\n")
    print(printable(f"  matchday verify {shlex.quote(outcome.bundle)} --field-hash {seal.hash}"))
