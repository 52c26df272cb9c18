import pytest

from tests.sources.hl7.feed import unit


@pytest.fixture
async def icu(tmp_path):
    async with unit(tmp_path) as running:
        yield running
