"""Live scoring and final ranking on Dask, a task per partition of the field.

A partition is loaded from the store by a task, so the scheduler can make it again when its worker
dies. The functions and the merges are the engine's own.
"""

import asyncio
from functools import partial

import numpy as np

from matchday.engine import field_files, histograms, payouts
from matchday.engine.field import Partition, partition_rows
from matchday.engine.groups import Index, index_partition
from matchday.engine.histograms import Histogram
from matchday.engine.payouts import Payouts, Verdict
from matchday.engine.ranks import Scores
from matchday.fields.sealed import Sealed, files_of
from matchday.infra.dask_cluster import Call, Session
from matchday.infra.database import Reader
from matchday.infra.resources import Resources
from matchday.infra.store import Store
from matchday.matches.match import load_match


async def tally(
    resources: Resources, sealed: Sealed, large_entries: int, worth: Scores, session: Session
) -> dict[int, Histogram]:
    """Each partition's index stays on its worker. Only points go out, and histograms come back."""
    field, size = sealed.field, resources.settings.dask_partition_rows
    match_id = field.header.match_id

    def loads() -> list[Call[Index]]:
        is_large = field.sizes >= large_entries
        return [
            Call(load_index, resources.store, match_id, sealed.hash, rows, large_entries)
            for rows in partition_rows(len(field.entry_ids), size)
            if np.any(is_large[field.contest_of(rows[0]) : field.contest_of(rows[-1]) + 1])
        ]

    name = f"{sealed.hash}-{size}-{large_entries}"
    indexes = session.keep(name, loads, partial(_is_over, resources.core, match_id))
    return histograms.merge(
        await session.run([Call(histograms.tally, worth)] * len(indexes), indexes)
    )


async def settle(
    resources: Resources, sealed: Sealed, verdict: Verdict, points: dict[str, int], session: Session
) -> Payouts:
    """The partitions stay on their workers between the two rounds, and no longer."""
    field = sealed.field
    if not len(field.entry_ids):
        return payouts.settle(field, verdict, points)
    partitions = session.start(
        Call(load_partition, resources.store, field.header.match_id, sealed.hash, rows)
        for rows in partition_rows(len(field.entry_ids), resources.settings.dask_partition_rows)
    )
    counted = await session.run([Call(payouts.count_split, points)] * len(partitions), partitions)
    ties = await asyncio.to_thread(payouts.share_ties, field, counted)
    calls = [Call(payouts.settle_partition, verdict, points, own) for own in ties]
    return await asyncio.to_thread(payouts.join_payouts, await session.fetch(calls, partitions))


def load_partition(store: Store, match_id: int, field_hash: str, rows: range) -> Partition:
    read = files_of(store, match_id)
    return field_files.read_partition(read, field_files.read_manifest(read, field_hash), rows)


def load_index(
    store: Store, match_id: int, field_hash: str, rows: range, large_entries: int
) -> Index:
    return index_partition(load_partition(store, match_id, field_hash, rows), large_entries)


async def _is_over(core: Reader, match_id: int) -> bool:
    """Until a plan is approved, a correction can still change the points."""
    match = await load_match(core, match_id)
    return match.is_abandoned or match.approved_plan is not None
