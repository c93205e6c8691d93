"""From a field and a verdict to every entry's outcome. Settlement and `verify` both call this.

A partition settles its own rows. For a contest that is split, it first counts its scores; the
counts are merged into ties, and each partition is told what its part of every tie is paid.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.engine.field import Contests, Field, Partition
from matchday.engine.histograms import Histogram, count_scores, merge
from matchday.engine.kernel import kernel
from matchday.engine.ranks import Scores, rank_contests, share_contest_prizes, tie_share
from matchday.engine.scores import score_lineups, tariff
from matchday.engine.terms import Terms


class Fate(IntEnum):
    """What becomes of a contest's entries. All but the first are refunds."""

    prize = 0
    unfilled = 1
    cancelled = 2
    abandoned = 3


class Verdict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What was decided after the seal."""

    points_version: int
    is_abandoned: bool = False
    cancelled: list[tuple[int, int]] = []  # (template, contest)


class Totals(msgspec.Struct, forbid_unknown_fields=True):
    """In one currency. Fees, shortfall and sponsorship go in; prizes, refunds and rake come out."""

    fees: int = 0
    shortfall: int = 0
    sponsorship: int = 0
    prizes: int = 0
    refunds: int = 0
    rake: int = 0


@dataclass(frozen=True)
class Payouts:
    """Per row of the field. A refunded entry has a score and rank of zero."""

    fates: NDArray[np.uint8]
    scores: NDArray[np.int64]
    ranks: NDArray[np.int32]
    amounts: NDArray[np.int64]
    totals: dict[str, Totals]  # By currency.


class Ties(NamedTuple):
    """For each score that one partition has in a split contest, lowest first."""

    scores: NDArray[np.int64]
    ranks: NDArray[np.int64]
    tied: NDArray[np.int64]  # In the whole contest.
    shared: NDArray[np.int64]  # The prizes of the places that they cover.
    earlier: NDArray[np.int64]  # Those of them in earlier partitions.


def contest_fates(field: Contests, verdict: Verdict) -> NDArray[np.uint8]:
    fates = np.full(
        len(field.sizes), Fate.abandoned if verdict.is_abandoned else Fate.prize, np.uint8
    )
    fates[~field.runs] = Fate.unfilled
    for template_id, number in verdict.cancelled:
        if (contest := field.find(template_id, number)) is not None:
            fates[contest] = Fate.cancelled
    return fates


def settle(field: Field, verdict: Verdict, points: dict[str, int]) -> Payouts:
    return settle_partition(field.whole, verdict, points, {})


def count_split(partition: Partition, points: dict[str, int]) -> dict[int, Histogram]:
    """The scores here of each split contest, by its place in the field."""
    scores = score_lineups(partition.lineups, tariff(partition.contests.header, points).worth)
    return {
        partition.first_contest + contest: count_scores(
            scores[partition.entry_lineups[partition.rows_of(contest)]]
        )
        for contest in np.flatnonzero(partition.is_split).tolist()
    }


def share_ties(
    field: Contests, counted: Sequence[Mapping[int, Histogram]]
) -> list[dict[int, Ties]]:
    """From each partition's counts, in the order of their rows, to each partition's ties."""
    ties: list[dict[int, Ties]] = [{} for _ in counted]
    for contest, whole in merge(counted).items():
        if not field.runs[contest]:
            continue
        prizes = field.terms_of(contest).prizes_for(int(field.sizes[contest]))
        paid_ahead = np.append(0, np.cumsum(prizes))[np.minimum(whole.ahead, len(prizes))]
        columns = (whole.scores, whole.ahead[:-1] + 1, whole.counts, np.diff(paid_ahead))
        earlier = np.zeros_like(whole.scores)
        for counts, told in zip(counted, ties, strict=True):
            if contest in counts:
                own = np.searchsorted(-whole.scores, -counts[contest].scores[::-1])
                told[contest] = Ties(*(column[own] for column in (*columns, earlier)))
                earlier[own] += counts[contest].counts[::-1]
    return ties


def settle_partition(
    partition: Partition, verdict: Verdict, points: dict[str, int], ties: Mapping[int, Ties]
) -> Payouts:
    """A contest counts in the totals of the partition where it begins."""
    held, bounds = partition.contests, partition.bounds
    fates = contest_fates(held, verdict)
    worth, step = tariff(held.header, points)
    steps = score_lineups(partition.lineups, worth)[partition.entry_lineups]
    ranks = rank_contests(steps, bounds)

    totals: dict[str, Totals] = {}
    tables, offset = [np.empty(0, np.int64)], 0
    starts, stops = np.zeros((2, len(fates)), np.int64)
    for terms, entries, runs, contests in _alike(held, fates == Fate.prize):
        begun = int(np.count_nonzero(held.bounds[contests] >= partition.first_row))
        add_contests(totals.setdefault(terms.currency, Totals()), terms, entries, runs, begun)
        if runs and len(whole := contests[~partition.is_split[contests]]):
            tables.append(terms.prizes_for(entries))
            starts[whole] = offset
            offset += len(tables[-1])
            stops[whole] = offset
    amounts = share_contest_prizes(ranks, bounds, np.concatenate(tables), starts, stops)
    for contest in np.flatnonzero(partition.is_split & (fates == Fate.prize)).tolist():
        own = partition.rows_of(contest)
        _pay_split(steps[own], ties[partition.first_contest + contest], ranks[own], amounts[own])

    refunded, sizes = fates != Fate.prize, np.diff(bounds)
    amounts += np.repeat(held.per_contest(lambda terms: terms.fee) * refunded, sizes)
    row_fates = np.repeat(fates, sizes)
    played = row_fates == Fate.prize
    return Payouts(
        row_fates, steps.astype(np.int64) * step * played, ranks * played, amounts, totals
    )


def join_payouts(parts: Sequence[Payouts]) -> Payouts:
    sums: dict[str, list[tuple[int, ...]]] = {}
    for part in parts:
        for currency, totals in part.totals.items():
            sums.setdefault(currency, []).append(msgspec.structs.astuple(totals))
    return Payouts(
        np.concatenate([part.fates for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.ranks for part in parts]),
        np.concatenate([part.amounts for part in parts]),
        {currency: Totals(*map(sum, zip(*own, strict=True))) for currency, own in sums.items()},
    )


@kernel
def _pay_split(
    scores: Scores, ties: Ties, ranks: NDArray[np.int32], amounts: NDArray[np.int64]
) -> None:
    served = ties.earlier.copy()
    for row in range(len(scores)):
        tie = np.searchsorted(ties.scores, scores[row])
        ranks[row] = ties.ranks[tie]
        amounts[row] = tie_share(ties.shared[tie], ties.tied[tie], served[tie])
        served[tie] += 1


def _alike(
    field: Contests, runs: NDArray[np.bool_]
) -> Iterator[tuple[Terms, int, bool, NDArray[np.int64]]]:
    """Group contests by template, size and whether they run. A million make few groups."""
    order = np.lexsort((runs, field.sizes, field.templates))
    keys = np.stack([field.templates, field.sizes, runs])[:, order]
    edges = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
    for contests in np.split(order, edges)[1:]:
        first = contests[0]
        yield field.terms_of(first), int(field.sizes[first]), bool(runs[first]), contests


def add_contests(totals: Totals, terms: Terms, entries: int, runs: bool, contests: int) -> None:
    fees = terms.fee * entries * contests
    totals.fees += fees
    if not runs:
        totals.refunds += fees
        return
    prizes = terms.pool_for(entries) * contests
    totals.prizes += prizes
    if terms.is_sponsored:
        totals.sponsorship += prizes
    else:
        totals.rake += max(0, fees - prizes)
        totals.shortfall += max(0, prizes - fees)
