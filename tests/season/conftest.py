import pytest

from tests.season.scene import Scene
from tests.season.worker import use_small_blocks


@pytest.fixture
def scene(world, monkeypatch):
    use_small_blocks(monkeypatch.setattr)
    return Scene(world)
