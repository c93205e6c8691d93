"""The state of the whole installation, read from its databases into gauges.

Each part is read by itself. One that cannot be read keeps its last values, so that an outage
neither clears an alert nor lowers the planned capacity.
"""

import asyncio
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from matchday.app import forecast
from matchday.engine.errors import Unavailable
from matchday.feed.overview import feed_status
from matchday.infra import jobs, metrics
from matchday.infra.database import Database
from matchday.infra.resources import Resources
from matchday.infra.runs import Pipeline

MAX_COUNTED_ROWS = 100_000
LIVE_DAYS = 6  # A Test match lasts five.


async def survey(resources: Resources, pipelines: Sequence[Pipeline]) -> None:
    parts = {
        **{each.name: _queues(each) for each in resources.databases},
        **{each.kind: _runs(each) for each in pipelines},
        "deadlines": _deadlines(resources.core),
        "feeds": _feeds(resources.core),
        "capacity": _capacity(resources),
    }
    await asyncio.gather(*(_read(name, part) for name, part in parts.items()))


async def _read(name: str, part: Awaitable[None]) -> None:
    try:
        with suppress(Unavailable):  # `Vitals` reports those.
            await part
            metrics.SURVEYED.labels(name).set(time.time())
    except Exception as error:
        jobs.report(f"Surveying {name}", error)


def _age(moment: str) -> str:
    return f"greatest(0, extract(epoch FROM now() - ({moment})))::float8"


async def _queues(database: Database) -> None:
    ((job_wait, age, rows),) = await database.fetch(
        f"""
        SELECT {_age("SELECT min(execute_after) FROM pgqueuer WHERE status = 'queued'")},
            {_age("SELECT created_at FROM outbox ORDER BY id LIMIT 1")},
            (SELECT count(*) FROM (SELECT FROM outbox LIMIT {MAX_COUNTED_ROWS}) counted)
        """
    )
    metrics.JOB_WAIT.labels(database.name).set(job_wait)
    metrics.OUTBOX_AGE.labels(database.name).set(age)
    metrics.OUTBOX_ROWS.labels(database.name).set(rows)


async def _runs(pipeline: Pipeline) -> None:
    rows = await pipeline.database.fetch(
        f"""
        SELECT state, stage, {_age("updated_at")} AS seconds FROM runs
        WHERE kind = $1 AND state IN ('running', 'waiting', 'failed')
        """,
        pipeline.kind,
    )
    for state in ("running", "waiting"):
        longest = max((row["seconds"] for row in rows if row["state"] == state), default=0)
        metrics.RUN_STAGE.labels(pipeline.kind, state).set(longest)
    failed = [row["stage"] for row in rows if row["state"] == "failed"]
    for stage in pipeline.stages:
        metrics.FAILED_RUNS.labels(pipeline.kind, stage.name).set(failed.count(stage.name))


async def _deadlines(core: Database) -> None:
    query = f"SELECT {_age('min(deadline)')} FROM matches WHERE state <> 'closed'"
    metrics.CLOSE_OVERDUE.set(await core.fetchval(query))


async def _feeds(core: Database) -> None:
    """A match is live from its seal until its feed says that it is over."""
    heard = "SELECT max(received_at) FROM feed_events WHERE match_id = id"
    rows = await core.fetch(
        f"""
        SELECT id, {_age(f"greatest(sealed_at, ({heard}))")} AS silence,
            EXISTS (SELECT FROM match_feeds WHERE match_id = id AND cardinality(providers) > 1)
        FROM matches JOIN fields ON fields.match_id = id
        WHERE approved_plan IS NULL AND NOT is_abandoned
            AND sealed_at > now() - interval '{LIVE_DAYS} days'
            AND (
                SELECT (scorecard ->> 'is_over')::boolean FROM points_versions
                WHERE match_id = id ORDER BY version DESC LIMIT 1
            ) IS NOT true
        """
    )
    lags = [
        provider.lag_seconds
        for match_id, _, has_two_providers in rows
        if has_two_providers
        for provider in (await feed_status(core, match_id)).providers
    ]
    metrics.FEED_LAG.set(max(lags, default=0))
    metrics.FEED_SILENCE.set(max((row["silence"] for row in rows), default=0))


async def _capacity(resources: Resources) -> None:
    now = datetime.now(UTC)
    (step,) = (await forecast.plan(resources, now, now)).steps
    for name, gauge in metrics.PLANNED.items():
        gauge.set(getattr(step.capacity, name))
