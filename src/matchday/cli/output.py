"""Results on standard output, for people or for programs. Everything else on standard error."""

import csv
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Annotated

import msgspec
import typer
from rich.cells import cell_len

from matchday.sports.cells import inert

Cell = str | int | Decimal | None


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]


def note(message: str) -> None:
    """Print progress or a warning."""
    print(printable(message), file=sys.stderr)


def printable(text: str) -> str:
    """Keep text from a file or a user from steering the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def print_json(value: object) -> None:
    print(msgspec.json.Encoder(decimal_format="number").encode(value).decode())


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Cell]], style: Format) -> None:
    if style is Format.json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    elif style is Format.csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([_inert(cell) for cell in row] for row in rows)
    else:
        _print_table(columns, list(rows))


def _inert(cell: Cell) -> Cell:
    return inert(cell) if isinstance(cell, str) else cell


def _print_table(columns: Sequence[str], rows: list[Sequence[Cell]]) -> None:
    """Pad by hand: Rich's tables take a minute over the 100,000 rows of a real contest."""
    padded = []
    for index, name in enumerate(columns):
        cells = [row[index] for row in rows]
        texts = [name, *("" if cell is None else printable(str(cell)) for cell in cells)]
        width = max(map(cell_len, texts))
        texts.insert(1, "-" * width)
        pad = str.ljust if any(isinstance(cell, str) for cell in cells) else str.rjust
        padded.append([pad(text, width + len(text) - cell_len(text)) for text in texts])
    print("\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True)))
