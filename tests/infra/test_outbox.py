import pytest

from matchday.infra import outbox
from matchday.infra.statements import write


async def test_an_event_that_commits_late_is_still_relayed_and_a_failed_delivery_repeats(matchday):
    core, delivered = matchday.resources.core, []

    async def subscriber(events):
        delivered.extend(events)

    async def broken(events):
        await subscriber(events)
        raise OSError

    async with core.transaction() as slow:
        await write(slow, outbox.publishing("first", match_id=1, entry_id=[10, 11]))
        async with core.transaction() as quick:
            await write(quick, outbox.publishing("second", match_id=2))
        await outbox.relay(core, [subscriber])
    with pytest.raises(OSError):
        await outbox.relay(core, [broken])
    await outbox.relay(core, [subscriber])
    await outbox.relay(core, [subscriber])

    late = [("first", {"match_id": 1, "entry_id": entry_id}) for entry_id in (10, 11)]
    assert [(each.topic, each.data) for each in delivered] == [
        ("second", {"match_id": 2}),
        *late,
        *late,
    ]
    assert delivered[1:3] == delivered[3:]
    assert len({each.id for each in delivered}) == 3
