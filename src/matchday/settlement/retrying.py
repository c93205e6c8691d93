"""Trying a match's failed seal or settlement again."""

from collections.abc import Sequence

from matchday.engine.errors import NotFound
from matchday.infra import trail
from matchday.infra.runs import Pipeline


async def retry_failed(pipelines: Sequence[Pipeline], actor_id: int | None, match_id: int) -> None:
    """The first of these pipelines whose latest run has failed goes on from that stage."""
    for pipeline in pipelines:
        async with pipeline.database.transaction() as connection:
            if (run := await pipeline.latest(connection, match_id)) and run.state == "failed":
                await pipeline.retry(connection, run.id)
                await trail.record(connection, actor_id, "run.retried", run.id)
                return
    raise NotFound("no_failed_run", f"Match {match_id} has no failed run.")
