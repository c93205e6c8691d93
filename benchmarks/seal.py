"""From entries in PostgreSQL to a sealed field, beside a bare ADBC read of the same rows."""

import time

import adbc_driver_postgresql.dbapi as adbc

from benchmarks import matches, rig
from benchmarks.result import Result, require
from benchmarks.seeding import seed_users
from matchday.app.duties import working
from matchday.app.matchday import Matchday
from matchday.fields.sealed import seal_of

ENTRIES_PER_USER = 4


def run(quick: bool, seed: int) -> Result:
    entries, fixture = 800_000 if quick else 2_000_000, rig.fixture(seed)
    users, tenth = entries // ENTRIES_PER_USER, entries // 10
    mix = [
        (matches.mega(7 * tenth, tenth), 7 * tenth),
        (matches.small(2), 2 * tenth),
        (matches.small(20), tenth),
    ]

    async def measure(matchday: Matchday) -> Result:
        await seed_users(matchday, users)
        async with working(matchday):
            await matches.warm_up(matchday, fixture, users)
            match = await matches.entered(matchday, fixture, users, mix, seed)
            bare = min(_read(matchday.resources.shards[0].url, match.id, entries) for _ in range(2))
            ours = await matches.seal(matchday, match)
        seal = await seal_of(matchday.resources.core, match.id)
        assert seal
        require(seal.entries == entries, "the field lacks entries")
        details: dict[str, float | str] = {
            "field": f"{entries:,} entries, {seal.lineups:,} lineups, {seal.contests:,} contests",
            "seconds": f"ours {ours:.2f}, the bare read {bare:.2f}",
        }
        return Result("entries/s", entries / ours, entries / bare, bare / ours, details)

    with rig.installation() as settings:
        result = rig.within(settings, measure)
        rig.audit(settings)
    return result


def _read(url: str, match_id: int, entries: int) -> float:
    """The entries and their teams, each with the columns that a field needs."""
    queries = [
        "SELECT id, user_id, team, template_id, contest, joined_at FROM entries",
        "SELECT user_id, number, lineup, backups FROM teams",
    ]
    began = time.perf_counter()
    with adbc.connect(url) as connection, connection.cursor() as cursor:
        for query in queries:
            cursor.execute(f"{query} WHERE match_id = {match_id}")
            require(len(cursor.fetch_arrow_table()) == entries, "the bare read lacks rows")
    return time.perf_counter() - began
