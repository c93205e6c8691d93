"""The manual's examples run, and print what it says."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from tests.command import matchday
from tests.sports.match_file import write_match

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("standings.csv").write_text(blocks("prizes.md", "csv")[0])
    write_match(tmp_path).rename("match.json")


def test_the_commands(folder):
    examples = [part for block in blocks("prizes.md", "console") for part in block.split("$ ")[1:]]
    assert examples
    for example in examples:
        line, _, shown = example.partition("\n")
        command, _, saved_as = line.partition(" > ")
        run = matchday(*shlex.split(command)[1:])
        if saved_as:
            Path(saved_as).write_text(run.stdout)
        assert ("" if saved_as else run.stdout) + run.stderr == shown


def test_the_library(folder):
    examples = "\n".join(blocks("library.md", "pycon"))
    test = doctest.DocTestParser().get_doctest(examples, {}, "library.md", None, 0)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted
    assert not result.failed
