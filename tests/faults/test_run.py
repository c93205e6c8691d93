"""A short fault run, and the proof that its checker can fail."""

import copy
import re
from datetime import timedelta

import pytest
import pytest_asyncio

from faults.checker import check
from faults.guards import GUARDS
from faults.injection import WEIGHTS
from faults.report import as_text, report_of
from faults.rig.installation import running_servers
from faults.rounds import Plan, play

pytestmark = [pytest.mark.faults, pytest.mark.asyncio(loop_scope="module")]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def rig():
    async with running_servers() as servers:
        yield servers


def add(row, column, amount=1):
    row[column] += amount


def misrank(history, _):
    pages = (call.body["places"] for call in history.accepted("leaderboard"))
    add(next(filter(None, pages))[0], "rank")


def cut_short(files, suffix):
    files |= {name: content[:100] for name, content in files.items() if name.endswith(suffix)}


# The least that could go wrong, for each promise: (history, stored) is changed in place.
DAMAGE = [
    ("P1", lambda _, s: add(s.rows("wallets")[0], "winnings")),
    ("P2", lambda _, s: s.shards[0]["entries"].pop()),
    ("P2", lambda _, s: add(s.rows("ledger", reason="deposit")[0], "amount")),
    ("P2", lambda _, s: s.shards[0]["teams"].pop()),
    ("P3", lambda h, _: (a := h.accepted("grant")[0].attempts).append(a[-1]._replace(status=409))),
    ("P4", lambda _, s: add(s.rows("entries")[0], "joined_at", timedelta(hours=1))),
    ("P5", lambda _, s: s.shards[0]["entries"].append(s.rows("entries", has_spot=True)[0])),
    ("P6", misrank),
    ("P6", lambda h, _: add(h.accepted("final table")[0].body["places"][0], "rank")),
    ("P7", lambda _, s: add(s.rows("outcomes")[0], "amount")),
    ("P8", lambda _, s: add(s.rows("ledger", reason="reward")[0], "amount")),
    ("P9", lambda _, s: cut_short(s.files, ".zip")),
    ("P10", lambda _, s: cut_short(s.files, ".arrow")),
    ("P10", lambda _, s: s.core["runs"][0].update(state="running")),
]


async def test_every_promise_survives_faults_and_the_least_damage_would_be_noticed(rig):
    played = await play(rig, Plan(seed=1, faults=len(WEIGHTS), gameweeks=2))
    report = report_of(played)
    assert report.is_clean, as_text(report)
    assert report.figures["requests left in doubt, then answered"]

    for number, (promise, damage) in enumerate(DAMAGE):
        history, stored = copy.deepcopy((played.history, played.stored))
        damage(history, stored)
        assert promise in {breach.promise for breach in check(history, stored)}, number


@pytest.mark.parametrize("name", GUARDS)
async def test_with_a_guard_taken_away_the_checker_reports_its_breach(rig, name):
    """A seed cannot fix the timing, so now and then every fault of a round misses."""
    guard = GUARDS[name]
    for seed in (1, 2, 3):
        report = report_of(await play(rig, Plan(seed, guard.strikes, gameweeks=1, without=name)))
        details = [detail for promise, detail in report.breaches if promise == guard.promise]
        if any(re.search(guard.symptom, detail) for detail in details):
            return
    pytest.fail(as_text(report))
