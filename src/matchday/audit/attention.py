"""One list of everything that waits for a person."""

import asyncio
from collections.abc import Awaitable, Collection, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from matchday.audit.progress import Subject, gameweek_subjects, runs_in
from matchday.engine.errors import Unavailable
from matchday.infra.resources import Resources
from matchday.infra.runs import Pipeline
from matchday.users.people import Role

MAX_RUNS = 100

Kind = Literal[
    "unreachable",
    "failed_run",
    "disputes",
    "unknown_players",
    "sign_off",
    "plan_waiting",
    "unscored_managers",
    "source_failing",
    "withdrawals",
    "adjustments",
]

_FEED = (Role.scorer, Role.operator)
_RUNS = (Role.operator, Role.finance, Role.support)
_MONEY = (Role.finance, Role.support)
# The most urgent first. Each is told to the roles that may look into it.
SEEN_BY: dict[Kind, Sequence[Role]] = {
    "unreachable": list(Role),
    "failed_run": _RUNS,
    "disputes": _FEED,
    "unknown_players": _FEED,
    "sign_off": _FEED,
    "plan_waiting": _RUNS,
    "unscored_managers": (*_RUNS, Role.scorer),
    "source_failing": (Role.operator,),
    "withdrawals": _MONEY,
    "adjustments": _MONEY,
}


class Task(msgspec.Struct, frozen=True):
    kind: Kind
    subject: Subject | None = None
    count: int = 1
    since: datetime | None = None
    detail: str | None = None


async def waiting_tasks(resources: Resources, pipelines: Sequence[Pipeline]) -> list[Task]:
    """A database that cannot be reached is itself a task, and hides only its own."""
    parts = await asyncio.gather(
        *map(
            _unless_unreachable,
            [
                *(_failed_runs(resources, pipeline) for pipeline in pipelines),
                _feeds(resources),
                _plans(resources),
                _seasons(resources),
                _reviews(resources, "withdrawals"),
                _reviews(resources, "adjustments"),
            ],
        )
    )
    tasks = dict.fromkeys(task for part in parts for task in part)
    return sorted(tasks, key=lambda task: list(SEEN_BY).index(task.kind))


def tasks_for(tasks: Sequence[Task], roles: Collection[Role]) -> list[Task]:
    return [task for task in tasks if not {Role.admin, *SEEN_BY[task.kind]}.isdisjoint(roles)]


async def _unless_unreachable(reading: Awaitable[list[Task]]) -> list[Task]:
    try:
        return await reading
    except Unavailable as error:
        return [Task("unreachable", detail=error.detail)]


async def _failed_runs(resources: Resources, pipeline: Pipeline) -> list[Task]:
    return [
        Task("failed_run", run.subject, 1, run.updated_at, f"{run.kind}, {run.stage}: {run.error}")
        for run in await runs_in(resources, [pipeline], ["failed"], MAX_RUNS)
    ]


async def _feeds(resources: Resources) -> list[Task]:
    rows = await resources.core.fetch(
        """
        SELECT id, title, created_at, json_array_length(scorecard -> 'disputes'),
            json_array_length(scorecard -> 'unknown_players'),
            (scorecard ->> 'is_over')::boolean
            AND NOT EXISTS (SELECT FROM correction_windows WHERE match_id = id)
            AND NOT EXISTS (
                SELECT FROM final_versions WHERE match_id = id AND version = latest.version
            )
        FROM matches, LATERAL (
            SELECT * FROM points_versions WHERE match_id = id ORDER BY version DESC LIMIT 1
        ) latest
        WHERE approved_plan IS NULL AND NOT is_abandoned ORDER BY deadline
        """
    )
    tasks = []
    for match_id, title, changed_at, disputes, unknown, is_unsigned in rows:
        subject = Subject(title, match_id)
        if disputes:
            tasks.append(Task("disputes", subject, disputes))
        if unknown:
            tasks.append(Task("unknown_players", subject, unknown))
        if is_unsigned and not (disputes or unknown):
            tasks.append(Task("sign_off", subject, 1, changed_at))
    return tasks


async def _plans(resources: Resources) -> list[Task]:
    rows = await resources.core.fetch(
        """
        SELECT title, subject, updated_at FROM runs JOIN matches ON matches.id = subject
        WHERE kind = 'settlement' AND runs.state = 'waiting' AND version = revision
        ORDER BY updated_at
        """
    )
    return [Task("plan_waiting", Subject(title, match_id), 1, at) for title, match_id, at in rows]


async def _seasons(resources: Resources) -> list[Task]:
    rows = await resources.season.fetch(
        """
        SELECT subject, updated_at, count(*) FROM results JOIN runs ON id = run_id
        JOIN faults USING (run_id) LEFT JOIN exclusions USING (season_id, gameweek, manager)
        WHERE is_shown AND reason IS NULL GROUP BY 1, 2 ORDER BY 1
        """
    )
    subjects = await gameweek_subjects(resources, [row["subject"] for row in rows])
    tasks = [Task("unscored_managers", subjects[scope], count, at) for scope, at, count in rows]
    query = """
        SELECT id, name, poll_error FROM seasons
        WHERE poll_error IS NOT NULL AND base_url IS NOT NULL ORDER BY id
    """
    return tasks + [
        Task("source_failing", Subject(name, season_id=season_id), detail=error)
        for season_id, name, error in await resources.season.fetch(query)
    ]


async def _reviews(
    resources: Resources, table: Literal["withdrawals", "adjustments"]
) -> list[Task]:
    query = f"SELECT count(*), min(created_at) FROM {table} WHERE state = 'review'"
    found = await resources.on_every_shard(lambda shard: shard.fetchrow(query))
    if not (rows := [row for row in found if row and row[0]]):
        return []
    return [Task(table, None, sum(row[0] for row in rows), min(row[1] for row in rows))]
