"""From a field and a verdict to every entry's outcome. Settlement and `verify` both call this."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import msgspec
import numpy as np
from numpy.typing import NDArray

from matchday.engine.field import Field
from matchday.engine.ranks import rank_contests, share_contest_prizes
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


def contest_fates(field: Field, verdict: Verdict) -> NDArray[np.uint8]:
    fates = np.full(
        len(field.sizes), Fate.abandoned if verdict.is_abandoned else Fate.prize, np.uint8
    )
    fates[~field.runs] = Fate.unfilled
    for template_id, number in verdict.cancelled:
        if (contest := field.find(template_id, number)) is not None:
            fates[contest] = Fate.cancelled
    return fates


def settle(field: Field, verdict: Verdict, points: dict[str, int]) -> Payouts:
    fates = contest_fates(field, verdict)
    worth, step = tariff(field.header, points)
    steps = score_lineups(field.lineups, worth)[field.entry_lineups]
    ranks = rank_contests(steps, field.bounds)

    totals: dict[str, Totals] = {}
    tables, offset = [np.empty(0, np.int64)], 0
    starts, stops = np.zeros((2, len(fates)), np.int64)
    for terms, entries, runs, contests in _alike(field, fates == Fate.prize):
        _add(totals.setdefault(terms.currency, Totals()), terms, entries, runs, len(contests))
        if runs:
            tables.append(terms.prizes_for(entries))
            starts[contests] = offset
            offset += len(tables[-1])
            stops[contests] = offset
    amounts = share_contest_prizes(ranks, field.bounds, np.concatenate(tables), starts, stops)

    refunded = fates != Fate.prize
    amounts += np.repeat(field.per_contest(lambda terms: terms.fee) * refunded, field.sizes)
    row_fates = np.repeat(fates, field.sizes)
    played = row_fates == Fate.prize
    return Payouts(
        row_fates, steps.astype(np.int64) * step * played, ranks * played, amounts, totals
    )


def _alike(
    field: Field, runs: NDArray[np.bool_]
) -> Iterator[tuple[Terms, int, bool, NDArray[np.int64]]]:
    """Group contests by template, size and whether they run. A million make few groups."""
    order = np.lexsort((runs, field.sizes, field.templates))
    keys = np.stack([field.templates, field.sizes, runs])[:, order]
    edges = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
    for contests in np.split(order, edges)[1:]:
        first = contests[0]
        yield field.terms_of(first), int(field.sizes[first]), bool(runs[first]), contests


def _add(totals: Totals, terms: Terms, entries: int, runs: bool, contests: int) -> None:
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
