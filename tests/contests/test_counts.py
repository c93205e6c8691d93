from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from matchday.contests import overfill
from matchday.contests.spots import Book, Spots
from matchday.contests.templates import ContestId, Template
from tests.world import offer

TEMPLATES = {number: Template(number, 1, offer(spots=number)) for number in (2, 3, 7)}
CONTESTS = st.builds(ContestId, st.sampled_from(list(TEMPLATES)), st.integers(1, 5))


@given(st.lists(st.tuples(CONTESTS, st.integers(1, 4))), st.sets(CONTESTS, max_size=3))
def test_books_and_excess_agree_with_counting_contest_by_contest(rows, cancelled):
    sizes = Counter()
    for contest, size in rows:
        sizes[contest] += size
    books = {}
    for template, opened in sorted({*sizes, *cancelled}):
        taken = {number: min(sizes[template, number], template) for number in range(1, opened + 1)}
        room = [
            (number, template - count)
            for number, count in taken.items()
            if count < template and (template, number) not in cancelled
        ]
        books[template] = Book(sum(taken.values()), opened, room)
    columns = np.array([(*contest, size) for contest, size in rows], np.int64).reshape(-1, 3).T
    counts = overfill.Counts(*columns)
    assert overfill.books(counts, TEMPLATES, list(cancelled)) == books
    assert overfill.excess(counts, TEMPLATES) == {
        contest: size - contest[0] for contest, size in sizes.items() if size > contest[0]
    }


async def test_an_entry_too_many_never_moves_into_a_cancelled_contest(world):
    match = await world.match()
    duels = await world.template(match, max_contests=3)
    users = await world.users(4, match)
    for user in users[:3]:
        await world.join(user, duels)
    await world.matchday.cancellations.cancel(None, match.id, ContestId(duels.id, 2))
    spots = Spots(world.resources.valkey, match.id)
    await spots.replace((await spots.read())[0], {})  # As if every claim had been lost.
    assert (await world.join(users[3], duels)).contest == 1
    await world.matchday.reconciler.sweep()
    assert [entry.contest for entry in await world.entries(match, *users)] == [1, 1, 2, 3]
    assert await world.breaches() == []
