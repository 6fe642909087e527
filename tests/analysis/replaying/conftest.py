import pytest

from tests.analysis.replaying.shop import Shop


@pytest.fixture
def shop():
    """With the run `ticket` recorded."""
    return Shop().record()
