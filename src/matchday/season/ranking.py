"""The stages that score a gameweek and make its three tables: the week, the month, the season."""

import asyncio

import numpy as np
from numpy.typing import NDArray

from matchday.engine.season.leagues import (
    average_points,
    listing_order,
    rank_gameweek,
    rank_totals,
)
from matchday.engine.season.records import Records
from matchday.engine.season.scores import Scoresheet, score
from matchday.engine.units import POINT_SCALE
from matchday.infra.cache import Cache
from matchday.infra.database import Connection, Database
from matchday.infra.runs import Record, Run
from matchday.season import packing, points, results
from matchday.season.catalog import Catalogs, from_scope
from matchday.season.results import BLOCK, SCORE, STANDING, Rows, TableName, decode_inputs

PERIODS: tuple[TableName, ...] = ("season", "month")
Column = NDArray[np.int32]


class Ranking:
    def __init__(self, database: Database, catalogs: Catalogs) -> None:
        self._database = database
        self._catalogs = catalogs
        self._sheets: Cache[Run, Scoresheet] = Cache(self._load_sheet, size=4)

    async def score_block(self, run: Run, block: int) -> Record:
        inputs = decode_inputs(run.inputs)
        records = await packing.picks_of(self._database, *from_scope(run.subject), inputs, block)
        rows = await asyncio.to_thread(_scored, await self._sheets.get(run), records)
        faulted = np.flatnonzero(rows["fault"])

        async def record(connection: Connection) -> None:
            await results.put(connection, run.id, "scores", block, rows)
            await connection.execute(
                "INSERT INTO faults SELECT $1, * FROM unnest($2::int[], $3::smallint[])",
                run.id,
                (faulted + block * BLOCK + 1).tolist(),
                rows["fault"][faulted].tolist(),
            )

        return record

    async def rank_week(self, run: Run, _: int) -> Record:
        """A manager who could not be scored has no rank."""
        rules = (await self._catalogs.get(self._database, from_scope(run.subject)[0])).rules
        managers = decode_inputs(run.inputs).managers
        net, gross, transfers = np.zeros((3, managers), np.int32)
        scored = np.zeros(managers, np.bool_)
        async for at, rows in results.stream(self._database, run.id, "scores"):
            net[at], transfers[at], scored[at] = rows["net"], rows["transfers"], rows["fault"] == 0
            gross[at] = net[at] + rows["hit"].astype(np.int32) * POINT_SCALE
        listed = gross if rules.gameweek_rank == "before_hits" else net

        def rank() -> Column:
            if scored.all():
                return rank_gameweek(rules, gross, net, transfers)
            ranks = np.zeros(managers, np.int32)
            ranks[scored] = rank_gameweek(rules, gross[scored], net[scored], transfers[scored])
            return ranks

        order = await self._store(run, "gameweek", listed, transfers, await asyncio.to_thread(rank))
        average = average_points(int(net.sum(dtype=np.int64)), len(order))
        summary = len(order), average, int(listed[order[0]]) if len(order) else 0

        async def record(connection: Connection) -> None:
            query = "UPDATE results SET ranked = $2, average = $3, highest = $4 WHERE run_id = $1"
            await connection.execute(query, run.id, *summary)

        return record

    async def rank_period(self, run: Run, chunk: int) -> None:
        """Totals are derived afresh from this run's scores and the pinned runs before it."""
        name, inputs = PERIODS[chunk], decode_inputs(run.inputs)
        totals, transfers = np.zeros((2, inputs.managers), np.int32)
        async for at, rows in results.stream(self._database, run.id, "scores"):
            totals[at], transfers[at] = rows["net"], rows["transfers"]
        so_far = inputs.run_before(from_scope(run.subject)[1])
        left_out = inputs.run_before(inputs.month_start) if name == "month" else None
        for run_id, sign in ((so_far, 1), (left_out, -1)):
            if run_id and so_far != left_out:
                async for at, rows in results.stream(self._database, run_id, "season"):
                    totals[at] += sign * rows["points"]
                    transfers[at] += sign * rows["transfers"].astype(np.int32)
        ranks = await asyncio.to_thread(rank_totals, totals, transfers)
        await self._store(run, name, totals, transfers, ranks)

    async def _store(
        self, run: Run, name: TableName, totals: Column, transfers: Column, ranks: Column
    ) -> Column:
        order = await asyncio.to_thread(listing_order, ranks)

        async def standings() -> None:
            for block in range(results.blocks(len(ranks))):
                at = slice(block * BLOCK, (block + 1) * BLOCK)
                rows = np.empty(len(ranks[at]), STANDING)
                rows["points"], rows["transfers"] = totals[at], transfers[at]
                rows["rank"] = ranks[at]
                await results.put(self._database, run.id, name, block, rows)

        async def listing() -> None:
            for block in range(results.blocks(len(order))):
                rows = order[block * BLOCK : (block + 1) * BLOCK]
                await results.put(self._database, run.id, f"{name} order", block, rows)

        await asyncio.gather(standings(), listing())
        return order

    async def _load_sheet(self, run: Run) -> Scoresheet:
        season_id, gameweek = from_scope(run.subject)
        catalog = await self._catalogs.get(self._database, season_id)
        number = decode_inputs(run.inputs).points_version
        version = await points.load_version(self._database, season_id, gameweek, number)
        return points.sheet_of(catalog, gameweek, version.content)


def _scored(sheet: Scoresheet, records: Records) -> Rows:
    scores = score(sheet, records)
    rows = np.empty(len(records), SCORE)
    rows["net"], rows["bench"] = scores.net_points, scores.bench_points
    rows["hit"] = (scores.points - scores.net_points) // POINT_SCALE
    rows["transfers"], rows["fault"] = scores.transfers, scores.faults
    return rows
