"""Deleting what nothing needs any more, a little at a time.

An index on age would slow every join, so a table is walked in the order of its pages.
"""

from datetime import datetime, timedelta
from typing import ClassVar

from matchday.infra import jobs
from matchday.infra.database import Database
from matchday.infra.resources import Resources

PAGES_AT_ONCE = 500  # 4 MB, which holds up to some 25,000 answers.
ROWS_AT_ONCE = 50  # Of a plan. Each is a batch of thousands of entries.
RUNS_AT_ONCE = 100

# A sign-up's job may wait for any length of time, and these keys keep it from granting twice.
_OLD_ANSWERS = "created_at < $3 AND key NOT LIKE 'sign-up %'"


class Expire(jobs.Job, frozen=True):
    priority: ClassVar[int] = -10
    timeout_seconds: ClassVar[float | None] = 12 * 3_600


async def ask_to_expire(database: Database) -> None:
    """A large table takes longer than a cron may."""
    async with database.connection() as connection:
        await jobs.enqueue(connection, Expire())


async def expire(resources: Resources, database: Database) -> None:
    settings, now = resources.settings, await database.fetchval("SELECT now()")
    await _walk(database, "answers", _OLD_ANSWERS, now - timedelta(settings.keep_answers_days))
    before = now - timedelta(settings.keep_work_days)
    for table in ("pgqueuer_log", "pgqueuer_statistics"):
        await _walk(database, table, "created < $3", before)
    await _expire_runs(resources, database, before)


async def _walk(database: Database, table: str, condition: str, before: datetime) -> None:
    pages = await database.fetchval(
        "SELECT pg_relation_size($1::text) / current_setting('block_size')::integer", table
    )
    for first in range(0, pages, PAGES_AT_ONCE):
        # With no index to choose, the planner keeps to the range of pages.
        async with database.transaction(
            "SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off"
        ) as connection:
            await connection.execute(
                f"DELETE FROM {table} WHERE ctid >= $1 AND ctid < $2 AND {condition}",
                *((first, 0), (first + PAGES_AT_ONCE, 0), before),
            )


async def _expire_runs(resources: Resources, database: Database, before: datetime) -> None:
    """A run's chunks go last, so a run that still has some is one still to be cleared."""
    last_id = 0
    while runs := await database.fetch(
        """
        SELECT id, kind = 'settlement' AND state = 'superseded' FROM runs
        WHERE id > $1 AND state IN ('done', 'superseded') AND updated_at < $2
            AND EXISTS (SELECT FROM run_chunks WHERE run_id = id)
        ORDER BY id LIMIT $3
        """,
        *(last_id, before, RUNS_AT_ONCE),
    ):
        for run_id, is_discarded_plan in runs:
            for shard in resources.shards if is_discarded_plan else ():
                await _delete_plan_rows(shard, run_id)
        await database.fetch("DELETE FROM run_chunks WHERE run_id = ANY ($1)", [r[0] for r in runs])
        last_id = runs[-1][0]


async def _delete_plan_rows(shard: Database, plan_id: int) -> None:
    deleted = ROWS_AT_ONCE
    while deleted == ROWS_AT_ONCE:
        async with shard.transaction(
            f"SET LOCAL matchday.discarded_plan = '{plan_id:d}'"
        ) as connection:
            rows = await connection.fetch(
                """
                DELETE FROM plan_batches WHERE plan_id = $1 AND number = ANY (ARRAY (
                    SELECT number FROM plan_batches WHERE plan_id = $1 LIMIT $2
                )) RETURNING number
                """,
                plan_id,
                ROWS_AT_ONCE,
            )
        deleted = len(rows)
