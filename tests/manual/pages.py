"""The manual's pages, and the commands that they describe."""

import re
from pathlib import Path

import typer

from matchday.cli.main import build

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src" / "matchday"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
CLI = typer.main.get_command(build())
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(text, *languages):
    return [body for language, body in FENCE.findall(text) if language in languages]


def rows(text):
    """The cells of every table's rows, without their headings."""
    bodies = re.findall(r"^\|[-|]+\|\n((?:\|.*\n)+)", text, re.MULTILINE)
    lines = "".join(bodies).splitlines()
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]


def commands(command=CLI, path=()):
    """Every command and group, by the words that name it."""
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*path, name))
