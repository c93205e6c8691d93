import pytest

from matchday.live import pointers, rankings
from tests.live.scene import set_scene


@pytest.fixture
async def scene(world, monkeypatch):
    """Readers wait for the worker for as long as it takes, however slow the machine is."""
    monkeypatch.setattr(pointers, "PATIENCE_SECONDS", 600)
    return await set_scene(world)


@pytest.fixture
def tallies(monkeypatch):
    """Grows by one with each pass over the large contests, in any Matchday of this process."""
    made, tally = [], rankings.tally
    monkeypatch.setattr(rankings, "tally", lambda *given: made.append(1) or tally(*given))
    return made
