"""The rules of ranks and prizes in the plainest Python, for the fast code to be compared with."""

import math
from collections import Counter
from itertools import pairwise

from matchday.engine.formations import find_fault
from matchday.engine.lineups import ARMBANDS


def ranks_of(scores):
    """1 + the number of scores strictly ahead."""
    first_place = {}
    for place, score in enumerate(sorted(scores, reverse=True), 1):
        first_place.setdefault(score, place)
    return [first_place[score] for score in scores]


def payouts_of(ranks, prizes):
    """Each tie pools its places' prizes, and deals them out a unit at a time from the earliest."""
    tied = Counter(ranks)
    left = {rank: sum(prizes[rank - 1 : rank - 1 + count]) for rank, count in tied.items()}
    won = []
    for rank in ranks:
        won.append(-(-left[rank] // tied[rank]))
        left[rank] -= won[-1]
        tied[rank] -= 1
    return won


def places_of(tiers):
    return [prize for first, last, prize in tiers for _ in range(first, last + 1)]


def stretched(tiers, entries, pool):
    listed = places_of(tiers)[:entries]
    total = sum(listed)
    prizes = [prize * pool // total for prize in listed]
    for place in range(pool - sum(prizes) if prizes else 0):
        prizes[place] += 1
    return prizes


def is_round(amount):
    """For an amount in major units."""
    if amount < 1 or amount != int(amount):
        return False
    if any(amount <= most and amount % step == 0 for step, most in ROUND_STEPS):
        return True
    return amount % 10 == 0 and is_round(amount // 10)


ROUND_STEPS = [(1, 10), (5, 100), (25, 250), (50, 1000)]


def design_faults(table, pool, minimum, winners, tiers):
    """Name the rules that `(from_rank, to_rank, prize)` rows break. A lone first may be odd."""
    sizes = [last - first + 1 for first, last, _ in table]
    prizes = [prize for *_, prize in table]
    rules = {
        "pays the pool": sum(s * p for s, p in zip(sizes, prizes, strict=True)) == pool,
        "starts at first place": table[0][0] == 1,
        "has no gap": all(above[1] + 1 == below[0] for above, below in pairwise(table)),
        "pays the winners": table[-1][1] == winners,
        "keeps to the tiers": len(table) <= tiers,
        "falls": all(above > below for above, below in pairwise(prizes)),
        "keeps to the minimum": prizes[-1] >= minimum,
        "widens": sizes == sorted(sizes) and sizes[0] >= 1,
        "is round": all(map(is_round, prizes[1:] if sizes[0] == 1 else prizes)),
    }
    return [rule for rule, holds in rules.items() if not holds]


def ideal_prizes(pool, top, minimum, winners):
    low, high = 0.0, 64.0
    for _ in range(45):
        exponent = (low + high) / 2
        ideal = [minimum + (top - minimum) / place**exponent for place in range(1, winners + 1)]
        low, high = (exponent, high) if sum(ideal) > pool else (low, exponent)
    return ideal


def design_cost(table, ideal):
    return math.dist(map(float, places_of(table)), ideal)


def round_tables(pool, minimum, winners, tiers):
    """Every valid table with only round prizes."""
    prizes = [prize for prize in range(pool, minimum - 1, -1) if is_round(prize)]

    def below(paid, money, size, choices, tiers):
        if paid == winners and money == 0:
            yield []
        for index, prize in enumerate(choices if tiers else []):
            if prize * (winners - paid) < money:
                return
            for places in range(size, winners - paid + 1):
                left = money - places * prize
                if left >= (winners - paid - places) * minimum:
                    for rest in below(paid + places, left, places, choices[index + 1 :], tiers - 1):
                        yield [(paid + 1, paid + places, prize), *rest]

    return list(below(0, pool, 1, prizes, tiers))


def apply_backups(rules, players, lineup, backups, announced, left_out):
    """Bring one team's backups in: captain first, then vice-captain, then the dearest."""
    team = list(lineup)
    waiting = [each for each in dict.fromkeys(backups) if each in announced and each not in team]
    by_credits = sorted(range(ARMBANDS, len(team)), key=lambda place: -players[team[place]].credits)
    for place in [*range(ARMBANDS), *by_credits]:
        if team[place] not in left_out:
            continue
        for backup in waiting:
            trial = [*team[:place], backup, *team[place + 1 :]]
            if find_fault(rules, [players[index] for index in trial]) is None:
                team = trial
                waiting.remove(backup)
                break
    return bytes(team[:ARMBANDS] + sorted(team[ARMBANDS:]))
