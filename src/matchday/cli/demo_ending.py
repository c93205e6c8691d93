"""How either demo ends: its summary, the audit's verdict and the exit code."""

from collections.abc import Callable, Mapping, Sequence

import typer

from matchday.audit.findings import Finding
from matchday.cli.output import Format, note, print_json, print_rows


def finish(
    summary: Mapping[str, int | str],
    findings: Sequence[Finding],
    style: Format,
    tell: Callable[[str], None],
) -> None:
    """`tell` prints the outcome for people, given a sentence about the audit."""
    breaches = [each for each in findings if each.breaches]
    if style is Format.json:
        print_json(summary)
    elif style is Format.csv:
        print_rows(list(summary), [list(summary.values())], style)
    else:
        tell(f"Audit: {len(findings) - len(breaches)} of {len(findings)} checks passed.")
    for each in breaches:
        note(f"Breach of {each.promise}: {each.check}. See {each.example}.")
    raise typer.Exit(1 if breaches else 0)
