"""Settling a match, as a staged run: plan, check, approve, pay, close the books, verify, bundle.

A run is for one revision of the match, and its id is its plan's. A correction or a cancellation
makes a new revision, after which the old plan cannot be approved.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec

from matchday.contests.templates import cancelled_contests
from matchday.engine.bundles import Facts, points_from, write_bundle
from matchday.engine.errors import Breach, Conflict, NotFound
from matchday.engine.payouts import Payouts, Totals, Verdict, settle
from matchday.feed import versions
from matchday.fields import partitioned
from matchday.fields.sealed import Sealed, files_of, seal_of
from matchday.infra import outbox, trail
from matchday.infra.cache import Cache
from matchday.infra.database import Connection, Database
from matchday.infra.resources import Resources
from matchday.infra.runs import Pipeline, Record, Run, Stage
from matchday.infra.statements import write
from matchday.matches import fate
from matchday.matches.match import Match, announce_change, load_match, lock_match
from matchday.settlement import paying, plans
from matchday.settlement.checking import check_plan
from matchday.settlement.plans import Plan, load_plan

BATCHES_PER_CHUNK = 10


class Progress(msgspec.Struct, frozen=True):
    plan_id: int
    points_version: int
    stage: str
    state: str
    error: str | None
    totals: dict[str, Totals] | None  # By currency, once planned.
    bundle: str | None  # Its name in the store, once done.


class Settling:
    def __init__(self, resources: Resources, fields: Cache[int, Sealed]) -> None:
        self._resources = resources
        self._core = resources.core
        self._fields = fields
        stages = [
            Stage("plan", self._plan),
            Stage("check", self._check),
            Stage("approve", self._approve_if_small),
            Stage("pay", self._batches(paying.pay_batch), _count_chunks, ready=_is_approved),
            Stage("books", self._close_books),
            Stage("verify", self._batches(paying.verify_batch), _count_chunks),
            Stage("bundle", self._bundle),
        ]
        self.pipeline = Pipeline("settlement", resources.core, stages)

    async def consider(self, match_id: int) -> None:
        """Drop any plan that is out of date, and start one if the match is ready for it."""
        async with self._core.transaction() as connection:
            match = await lock_match(connection, match_id)
            await self.pipeline.supersede(connection, match.id, below_version=match.revision)
            version = await versions.latest(connection, match.id)
            if (match.is_abandoned or version.is_final) and await seal_of(connection, match.id):
                cancelled = await cancelled_contests(connection, match.id)
                verdict = Verdict(version.number, match.is_abandoned, list(cancelled))
                await self.pipeline.start(connection, match.id, match.revision, verdict)

    async def progress(self, match_id: int) -> Progress:
        run = await self.pipeline.latest(self._core, match_id)
        if run is None:
            raise NotFound("not_settling", f"Match {match_id} has no final points to settle yet.")
        try:
            plan = await load_plan(self._core, run.id)
            totals, bundle = plan.summary.totals, plan.bundle
        except NotFound:
            totals, bundle = None, None
        number = verdict_of(run).points_version
        return Progress(run.id, number, run.stage, run.state, run.error, totals, bundle)

    async def approve(self, actor_id: int | None, match_id: int, plan_id: int) -> None:
        """Names the plan that was looked at, under the lock that corrections also take."""
        async with self._core.transaction() as connection:
            match = await lock_match(connection, match_id)
            if match.approved_plan == plan_id:
                return
            run = await self.pipeline.latest(connection, match_id)
            if run is None or run.id != plan_id or run.version != match.revision:
                raise Conflict("plan_stale", f"Plan {plan_id} is not this match's current plan.")
            if run.stage == "plan" or not (await load_plan(connection, plan_id)).checked_at:
                raise Conflict("plan_unchecked", f"Plan {plan_id} has not passed its check.")
            await _record_approval(connection, actor_id, match, run)
            await self.pipeline.resume(connection, plan_id)
        await announce_change(self._resources, match_id)

    async def recompute(self, run: Run) -> tuple[Sealed, Facts, Payouts]:
        sealed, verdict = await self._fields.get(run.subject), verdict_of(run)
        lines = await versions.stat_lines_of(self._core, run.subject, verdict.points_version)
        version = await versions.load(self._core, run.subject, verdict.points_version)
        points = points_from(sealed.field.header, lines)
        if points != {
            key: total for key, total in versions.totals(version.scorecard).items() if total
        }:
            raise Breach("points_differ", "The final points do not follow from their stat lines.")
        payouts = await self._resources.cluster.attempt(
            "final ranking",
            partial(partitioned.settle, self._resources, sealed, verdict, points),
            partial(asyncio.to_thread, settle, sealed.field, verdict, points),
        )
        return sealed, Facts(verdict, lines, points), payouts

    async def _plan(self, run: Run, _: int) -> Record:
        sealed, _facts, payouts = await self.recompute(run)
        summary = await plans.write_rows(self._resources, run.id, sealed, payouts)
        return lambda connection: plans.save_summary(connection, run.id, run.subject, summary)

    async def _check(self, run: Run, _: int) -> Record:
        plan, sealed = await load_plan(self._core, run.id), await self._fields.get(run.subject)
        await check_plan(self._resources, plan, sealed, verdict_of(run))

        async def record(connection: Connection) -> None:
            await connection.execute("UPDATE plans SET checked_at = now() WHERE id = $1", run.id)

        return record

    async def _approve_if_small(self, run: Run, _: int) -> Record:
        limit = self._resources.settings.approval_above
        totals = (await load_plan(self._core, run.id)).summary.totals.values()

        async def record(connection: Connection) -> None:
            match = await lock_match(connection, run.subject)
            if match.revision != run.version or match.approved_plan is not None:
                return
            if limit is None or all(each.prizes <= limit for each in totals):
                await _record_approval(connection, None, match, run)
            else:
                event = outbox.publishing("plan.waiting", match_id=match.id, plan_id=run.id)
                await write(connection, event)

        return record

    def _batches(
        self, action: Callable[[Database, Plan, int], Awaitable[None]]
    ) -> Callable[[Run, int], Awaitable[None]]:
        async def work(run: Run, chunk: int) -> None:
            plan = await load_plan(self._core, run.id)
            shard_number, batches = _chunks(plan)[chunk]
            for number in batches:
                await action(self._resources.shards[shard_number], plan, number)

        return work

    async def _close_books(self, run: Run, _: int) -> None:
        plan = await load_plan(self._core, run.id)
        for shard_number in range(len(self._resources.shards)):
            await paying.close_books(self._resources, plan, shard_number)
        await paying.verify_books(self._resources, plan)

    async def _bundle(self, run: Run, _: int) -> Record:
        sealed, facts, payouts = await self.recompute(run)
        store, name = self._resources.store, f"bundles/match-{run.subject}.zip"

        def write_file() -> None:
            with store.create(name) as file:
                write_bundle(file, files_of(store, run.subject), sealed.hash, facts, payouts)

        await asyncio.to_thread(write_file)

        async def record(connection: Connection) -> None:
            query = "UPDATE plans SET verified_at = now(), bundle = $2 WHERE id = $1"
            await connection.execute(query, run.id, name)
            event = outbox.publishing(
                "match.settled", match_id=run.subject, plan_id=run.id, totals=payouts.totals
            )
            await write(connection, event)

        return record


def verdict_of(run: Run) -> Verdict:
    return msgspec.json.decode(run.inputs, type=Verdict)


def _chunks(plan: Plan) -> list[tuple[int, range]]:
    """Each chunk's shard and batches. Shards take turns, so that all of them are kept busy."""
    chunks = [
        (shard_number, range(start, min(start + BATCHES_PER_CHUNK, part.batches)))
        for shard_number, part in enumerate(plan.summary.parts)
        for start in range(0, part.batches, BATCHES_PER_CHUNK)
    ]
    return sorted(chunks, key=lambda chunk: chunk[1].start)


async def _count_chunks(connection: Connection, run: Run) -> int:
    return len(_chunks(await load_plan(connection, run.id)))


async def _is_approved(connection: Connection, run: Run) -> bool:
    return (await load_match(connection, run.subject)).approved_plan == run.id


async def _record_approval(
    connection: Connection, actor_id: int | None, match: Match, run: Run
) -> None:
    await fate.record_approval(connection, match.id, run.id)
    number = verdict_of(run).points_version
    await trail.record(
        connection, actor_id, "match.approved", match.id, plan=run.id, version=number
    )
