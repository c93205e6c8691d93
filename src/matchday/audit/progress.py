"""Runs as staff follow them: stage by stage, with the chunks done so far."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, get_args

import msgspec

from matchday.infra.resources import Resources
from matchday.infra.runs import Pipeline
from matchday.matches.match import listings_of
from matchday.season.catalog import from_scope
from matchday.season.seasons import list_seasons

RunState = Literal["running", "waiting", "done", "failed", "superseded"]
UNFINISHED: list[RunState] = ["running", "waiting", "failed"]


class Subject(msgspec.Struct, frozen=True, omit_defaults=True):
    """A match, a season, or a season's gameweek."""

    title: str
    match_id: int | None = None
    season_id: int | None = None
    gameweek: int | None = None


class StageProgress(msgspec.Struct, frozen=True):
    name: str
    state: RunState | Literal["pending", "skipped"]  # A skipped stage had nothing to do.
    chunks: int
    done: int
    retries: int


class RunProgress(msgspec.Struct, frozen=True):
    id: int  # Unique within its kind.
    kind: str
    subject: Subject
    state: RunState
    stage: str
    error: str | None
    started_at: datetime
    updated_at: datetime
    stages: list[StageProgress]


async def runs_of(
    resources: Resources, pipelines: Sequence[Pipeline], subject: int, limit: int = 5
) -> list[RunProgress]:
    """Each pipeline's in turn, newest first. `subject` is a match's id, or a gameweek's scope."""
    choice = "subject = $3 ORDER BY version DESC"
    return [
        run for each in pipelines for run in await _read(resources, each, choice, limit, subject)
    ]


async def runs_in(
    resources: Resources, pipelines: Sequence[Pipeline], states: Sequence[RunState], limit: int
) -> list[RunProgress]:
    """Newest first."""
    found = []
    for pipeline in pipelines:
        # Spelt out, so that the planner can see that the index of unfinished runs will do.
        wanted = ", ".join(f"'{state}'" for state in get_args(RunState) if state in states)
        found += await _read(resources, pipeline, f"state IN ({wanted}) ORDER BY id DESC", limit)
    return sorted(found, key=lambda run: run.started_at, reverse=True)[:limit]


async def gameweek_subjects(resources: Resources, scopes: Sequence[int]) -> dict[int, Subject]:
    names = {each.id: each.name for each in await list_seasons(resources.season)} if scopes else {}
    return {
        scope: Subject(f"{names[season_id]}, gameweek {gameweek}", None, season_id, gameweek)
        for scope in scopes
        for season_id, gameweek in [from_scope(scope)]
    }


async def _read(
    resources: Resources, pipeline: Pipeline, choice: str, *arguments: object
) -> list[RunProgress]:
    """`choice` is SQL of our own."""
    rows = await pipeline.database.fetch(
        f"""
        SELECT id, subject, state, stage, error, created_at, updated_at, ARRAY (
            SELECT (stage, count(*), count(*) FILTER (WHERE done), sum(greatest(attempt - 1, 0)))
            FROM run_chunks WHERE run_id = id GROUP BY stage
        ) AS chunks
        FROM runs WHERE kind = $1 AND {choice} LIMIT $2
        """,
        pipeline.kind,
        *arguments,
    )
    numbers = [row["subject"] for row in rows]
    if pipeline.database is resources.season:
        subjects = await gameweek_subjects(resources, numbers)
    else:
        listings = await listings_of(resources.core, numbers) if numbers else {}
        subjects = {each.id: Subject(each.title, each.id) for each in listings.values()}
    return [
        RunProgress(
            *(run_id, pipeline.kind, subjects[subject], state, stage, error, started, updated),
            _stages(pipeline, stage, state, {name: counts for name, *counts in chunks}),
        )
        for run_id, subject, state, stage, error, started, updated, chunks in rows
    ]


def _stages(
    pipeline: Pipeline, current: str, state: RunState, counts: dict[str, list[int]]
) -> list[StageProgress]:
    names = [stage.name for stage in pipeline.stages]
    reached = len(names) if state == "done" else names.index(current)
    stages = []
    for place, name in enumerate(names):
        chunks, done, retries = counts.get(name, (0, 0, 0))
        if place < reached:
            stages.append(
                StageProgress(name, "done" if chunks else "skipped", chunks, done, retries)
            )
        else:
            own = state if place == reached else "pending"
            stages.append(StageProgress(name, own, chunks, done, retries))
    return stages
