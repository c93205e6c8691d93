import pytest

from tests.wallet.scene import WITH_CASH, Bank


@pytest.fixture
def overrides():
    return WITH_CASH


@pytest.fixture
async def bank(world):
    return await Bank.open(world)
